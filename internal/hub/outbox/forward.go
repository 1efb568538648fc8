package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A message for a place is stored where it belongs, and queued by the place's name
// alone. The courier looks that up in the configuration then in force, and has the
// message repeated in a Thread of the place. From there it leaves like any other.

// A Delivery sends a message on to a place.
type Delivery struct {
	Place string
	// Held says that a marked agent chose the place, so a person must approve of the words first.
	Held bool
}

// These stand for the channel of a queued [Delivery]. No channel or hook can have such a name.
const (
	toPlace     = "a place"
	toHeldPlace = "a place, if approved"
)

// Forward queues a stored Trigger for a place.
func Forward(tx *store.Tx, triggerID string, d Delivery) error {
	to := record.Address{Channel: toPlace, To: d.Place}
	if d.Held {
		to.Channel = toHeldPlace
	}
	// It has no Thread, as only its repetition counts towards a cap.
	return Queue(tx, Item{To: to, RecordID: triggerID, Place: d.Place})
}

func (i Item) isForward() bool { return i.To.Channel == toPlace || i.To.Channel == toHeldPlace }

// forward carries out a queued [Delivery] in one write, and so exactly once.
func (c *Courier) forward(tx *store.Tx, p delivery) error {
	if _, known := c.Config.Now().Place(p.Place); !known && c.awaitsReload(p) {
		return recordFailure(tx, p, fmt.Errorf("this hub has no place %s", p.Place))
	}
	if first, err := tx.Changed(`UPDATE outbox SET state = 'sent' WHERE id = $1 AND state = 'pending'`, p.id); !first || err != nil {
		return err
	}
	t, err := store.Trigger(tx, p.RecordID)
	if err != nil {
		return err
	}
	err = tx.Try(func() error { return c.Repeat(tx, t, Delivery{p.Place, p.To.Channel == toHeldPlace}) })
	if record.Refused(err) {
		return recordFailure(tx, p, channel.Permanent{Err: err})
	}
	return err
}

// original returns the Trigger that a delivery takes to a place, or one with no ID.
func (p delivery) original(r store.Reader) (record.Trigger, error) {
	switch {
	case p.isForward():
		return store.Trigger(r, p.RecordID)
	case p.Place == "":
		return record.Trigger{}, nil
	}
	return store.Maybe(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM links l JOIN triggers t ON t.id = l.to_id
		WHERE l.from_id = $1 AND l.relation = $2`, p.RecordID, store.Repeats)
}

// settle tells whoever asked for a report whether it has reached its place.
func (p delivery) settle(tx *store.Tx, failure error) error {
	t, err := p.original(tx)
	switch {
	case err != nil || t.ID == "" || t.Forgotten || t.Kind == record.KindNotice:
		return err
	case errors.Is(failure, errCapped):
		return Return(tx, t, p.Place, "it has had as many posts as it may within an hour")
	case failure != nil:
		return Return(tx, t, p.Place, "it could not be reached, which the owner has been told")
	case t.ReplyTo.Channel != "":
		return Notify(tx, t, "Done. The %s went to %s.", t.Kind, p.Place)
	}
	return Notify(tx, t, "The %s went to %s.", t.Kind, p.Place)
}

// Return gives whoever asked the words that did not reach their place.
func Return(tx *store.Tx, t record.Trigger, place, why string) error {
	if err := Notify(tx, t, "The %s did not go to %s: %s.", t.Kind, place, why); err != nil || t.ReplyTo.Channel == "" {
		return err
	}
	return Queue(tx, Item{To: t.ReplyTo, ThreadID: t.ThreadID, RecordID: t.ID})
}

// forwardAlerts sends new alerts to their place. Those that come while there is none are not sent later.
func (c *Courier) forwardAlerts(ctx context.Context) error {
	if waiting, err := store.Exists(c.DB.Read(ctx), `SELECT 1 FROM alerts WHERE to_forward`); !waiting || err != nil {
		return err
	}
	cfg := c.Config.Now()
	return c.DB.Write(ctx, func(tx *store.Tx) error {
		ids, err := store.Column[string](tx, `SELECT a.trigger_id FROM alerts a JOIN triggers t ON t.id = a.trigger_id
			WHERE a.to_forward AND NOT a.dismissed AND NOT t.forgotten ORDER BY t.seq`)
		err = cmp.Or(err, tx.Exec(`UPDATE alerts SET to_forward = FALSE WHERE to_forward`))
		if err != nil || cfg.Notify.Alerts == "" || cfg.Gate.Observing() {
			return err
		}
		return store.ForEach(ids, func(id string) error { return Forward(tx, id, Delivery{Place: cfg.Notify.Alerts}) })
	})
}

// carriesAlert reports whether a delivery takes an alert to its place.
func (p delivery) carriesAlert(r store.Reader) (bool, error) {
	t, err := p.original(r)
	if err != nil || t.ID == "" {
		return false, err
	}
	return store.Exists(r, `SELECT 1 FROM alerts WHERE trigger_id = $1`, t.ID)
}
