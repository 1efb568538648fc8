package approvals

import (
	"slices"

	"earshot/internal/config"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// placesFor returns the places that hear a question. Work that was asked for on no channel, as a
// hook's or a schedule's is, asks where its report will go, or it would stand still unseen.
func placesFor(r store.Reader, cfg *config.Config, a Approval, onChannel bool, answering []string) (found []places.Place, err error) {
	if cfg.Gate.Observing() {
		return nil, nil
	}
	var ofWork string
	if !onChannel {
		if ofWork, err = placeOfWork(r, a); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Compact([]string{cfg.Notify.Approvals, ofWork}) {
		place, err := places.Get(r, cfg, name)
		// A plan has been shown there already, so only its buttons are news.
		shown := a.Kind == Plan && name == ofWork && !slices.Contains(answering, place.To.Channel)
		switch {
		case name == "" || record.Refused(err):
		case err != nil:
			return nil, err
		case !shown && (len(found) == 0 || found[0].To != place.To):
			found = append(found, place)
		}
	}
	return found, nil
}

// placeOfWork returns the place that the asking agent's answer goes to with no approval, or "".
func placeOfWork(r store.Reader, a Approval) (string, error) {
	if a.WorkerID != "" {
		return crew.PlaceOf(r, a.WorkerID)
	}
	if a.trigger == "" {
		return "", nil
	}
	t, err := store.Trigger(r, a.trigger)
	if d := crew.DeliveryOf(t); !d.Held && t.Kind != record.KindMessage {
		return d.Place, err
	}
	return "", err
}

// askInPlace repeats a question in a place. That gets the whole of it only if it
// can be answered there, and by no reader that the request does not have.
func askInPlace(tx *store.Tx, place places.Place, a Approval, asked record.Trigger, whole, bare outbox.Message, answering []string) error {
	m := bare
	switch answers := slices.Contains(answering, place.To.Channel); {
	case answers && place.Running && place.Reader == a.privateTo && asked.ReplyTo.Channel == place.To.Channel && a.privateTo != "":
		return nil // it has just been asked in this very conversation
	case answers && place.Holds(a.privateTo):
		m = whole
	case answers:
		m.Approval = "" // buttons would let someone approve of what they cannot see
	}
	return place.Repeat(tx, asked.ID, m, a.privateTo)
}

// release sends held words on to their place or, without a yes, back to whoever asked.
func release(tx *store.Tx, a Approval) error {
	t, err := store.Trigger(tx, a.trigger)
	switch {
	case err != nil || t.Forgotten:
		return err
	case a.State == Approved:
		return outbox.Forward(tx, t.ID, outbox.Delivery{Place: a.place})
	case a.State == Denied:
		return outbox.Return(tx, t, a.place, "an approver denied it")
	}
	return outbox.Return(tx, t, a.place, "nobody approved of it in time")
}
