package approvals

import (
	"slices"

	"earshot/internal/config"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// askInPlace repeats a question in the place for approvals, if there is one. That gets the
// whole of it only if it can be answered there, and by no reader that the request does not have.
func askInPlace(tx *store.Tx, cfg *config.Config, a Approval, asked record.Trigger, whole, bare outbox.Message, answering []string) error {
	if cfg.Notify.Approvals == "" || cfg.Gate.Observing() {
		return nil
	}
	place, err := places.Get(tx, cfg, cfg.Notify.Approvals)
	if err != nil {
		return err
	}
	m := bare
	switch answers := slices.Contains(answering, place.To.Channel); {
	case answers && place.Running && place.Reader == a.privateTo && asked.ReplyTo.Channel == place.To.Channel && a.privateTo != "":
		return nil // it has just been asked in this very conversation
	case answers && place.Holds(a.privateTo):
		m = whole
	case answers:
		m.Approval = "" // buttons would let someone approve of what they cannot see
	}
	repeated, err := place.Post(tx, m, a.privateTo)
	if err != nil {
		return err
	}
	return store.AddLinks(tx, repeated.ID, store.Repeats, asked.ID)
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
