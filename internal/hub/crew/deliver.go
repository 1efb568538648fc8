package crew

import (
	"slices"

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
		declined, err := Declined(tx, w.ID, e.ID)
		if err == nil && e.DeliverTo != "" && !declined {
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
		if err := tx.Exec(`DELETE FROM deliveries WHERE worker_id = $1 AND place = $2`, w.ID, wish.Place); err != nil {
			return nil, err
		}
	}
	return whole, nil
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
