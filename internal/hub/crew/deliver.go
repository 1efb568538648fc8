package crew

import (
	"slices"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// DeliveryOf returns where the answer to a Trigger goes by its hook, rule, schedule or watch. Its Place may be empty.
func DeliveryOf(t record.Trigger) outbox.Delivery {
	// Of those, an agent can only have made the last two.
	return outbox.Delivery{Place: t.DeliverTo, Held: t.SecondHand && (t.Kind == KindSchedule || t.Kind == KindReminder || t.Kind == KindWatch)}
}

// DeliverTo sends the report with which a Worker finishes its work for a Trigger to a place.
func DeliverTo(tx *store.Tx, workerID, triggerID string, d outbox.Delivery) error {
	return tx.Exec(`INSERT INTO deliveries (worker_id, place, trigger_id, held) VALUES ($1, $2, $3, $4)
		ON CONFLICT (worker_id, place) DO UPDATE SET trigger_id = excluded.trigger_id, held = deliveries.held AND excluded.held`,
		workerID, d.Place, triggerID, d.Held)
}

// PlaceOf returns the place that gets the report of a Worker, or of the tree that it is in, with no approval. It is
// "" if there is none, and if a person's message asks for the work, as they are asked where they wrote.
func PlaceOf(r store.Reader, workerID string) (string, error) {
	w, err := Get(r, workerID)
	if err != nil {
		return "", err
	}
	last, err := mailbox.Asks(r, w.ID, w.Origin, 1)
	if err != nil || len(last) == 0 || last[0].Kind == record.KindMessage {
		return "", err
	}
	if d := DeliveryOf(last[0].Trigger); d.Place != "" && !d.Held {
		return d.Place, nil
	}
	if w.Parent != "" {
		return PlaceOf(r, w.Parent)
	}
	return store.Optional[string](r, `SELECT d.place FROM deliveries d JOIN triggers t ON t.id = d.trigger_id
		WHERE d.worker_id = $1 AND NOT d.held AND t.kind <> $2 ORDER BY d.place LIMIT 1`, w.ID, record.KindMessage)
}

// A wish is a delivery, and the Trigger that it is for.
type wish struct {
	outbox.Delivery
	ask record.Trigger
}

// wishes returns the deliveries that a Worker owes.
func wishes(tx *store.Tx, w record.Worker) ([]wish, error) {
	open, _, err := asks(tx, w)
	if err != nil {
		return nil, err
	}
	for _, e := range open {
		if e.DeliverTo == "" {
			continue
		}
		declined, err := Declined(tx, w.ID, e.ID)
		if err == nil && !declined {
			err = DeliverTo(tx, w.ID, e.ID, DeliveryOf(e.Trigger))
		}
		if err != nil {
			return nil, err
		}
	}
	return store.All(tx, func(row store.Row) (wish wish, err error) {
		wish.ask, err = store.ScanTrigger(store.Prefixed(row, &wish.Place, &wish.Held))
		return wish, err
	}, `SELECT d.place, d.held, `+store.TriggerColumns+` FROM deliveries d JOIN triggers t ON t.id = d.trigger_id
		WHERE d.worker_id = $1 AND NOT t.forgotten ORDER BY d.place`, w.ID)
}

// divert turns the destinations of a report towards the places that it is to go to. A person
// who asked hears of questions and failures themselves, so only finished work goes to their place.
func divert(tx *store.Tx, w record.Worker, whole []destination, state record.WorkerState) ([]destination, error) {
	owed, err := wishes(tx, w)
	if err != nil {
		return nil, err
	}
	for _, wish := range owed {
		personal := wish.ask.Kind == record.KindMessage
		if personal && state != record.WorkerDone {
			continue
		}
		// The Router's choice outlasts a question, as the outcome would else reach nobody after an approval.
		chosen := !personal && wish.Place != wish.ask.DeliverTo
		if !chosen || state != record.WorkerBlocked {
			if err := tx.Exec(`DELETE FROM deliveries WHERE worker_id = $1 AND place = $2`, w.ID, wish.Place); err != nil {
				return nil, err
			}
		}
		if there, err := whole[0].isUnderPostIn(tx, wish.Place); err != nil {
			return nil, err
		} else if chosen && there {
			continue
		}
		from, err := destinationFor(tx, w, wish.ask)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(whole, func(d destination) bool { return d.threadID == from.threadID })
		if i < 0 {
			i, whole = len(whole), append(whole, from)
		}
		if whole[i], err = whole[i].towards(tx, wish); err != nil {
			return nil, err
		}
	}
	return whole, nil
}

func (d destination) isUnderPostIn(r store.Reader, place string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM outbox WHERE thread_id = $1 AND place = $2`, d.threadID, place)
}

// towards adds a place to a destination. Its own address is then only told where the report went, and only if a person waits there.
func (d destination) towards(r store.Reader, wish wish) (destination, error) {
	d.places = append(slices.Clip(d.places), wish.Delivery)
	if wish.ask.Kind == record.KindMessage {
		return d, nil
	}
	if !wish.Held && wish.Place == wish.ask.DeliverTo {
		d.standing = wish.Place
	}
	person, err := store.Exists(r, `SELECT 1 FROM triggers WHERE id = $1 AND kind = $2`, d.ask, record.KindMessage)
	if !person {
		d.to = record.Address{}
	}
	return d, err
}
