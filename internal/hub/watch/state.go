package watch

import (
	"context"
	"fmt"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A State is where a watch stands. It moves once, from Waiting to one of the others.
type State string

// The states.
const (
	Waiting State = "waiting"
	// Fired is the end of one that does not repeat.
	Fired   State = "fired"
	Expired State = "expired"
	// Overtaken says that what it waited for can no longer happen.
	Overtaken State = "overtaken"
	// Cancelled is also for one whose Worker has been stopped, or whose asker is no longer trusted.
	Cancelled State = "cancelled"
)

const (
	orphaned    = `EXISTS (SELECT 1 FROM workers w WHERE w.id = s.worker_id AND ` + crew.IsFinal + `)`
	isWaiting   = `s.state = 'waiting' AND NOT ` + orphaned
	stateColumn = `CASE WHEN s.state = 'waiting' AND ` + orphaned + ` THEN 'cancelled' ELSE s.state END`
)

// topic is hinted when a watch is made.
const topic store.Topic = "watches"

// Limits on making watches.
const (
	// MaxLive is for the shared Threads together, and again for each person's private ones.
	MaxLive = 100
	// maxPerHour is how many may be made in one Thread.
	maxPerHour = 30
)

// add stores a watch that waits. If the same one waits already, that gets the later expiry, and is returned.
func add(tx *store.Tx, w Watch) (Watch, error) {
	others, err := where(tx, isWaiting+` AND s.private_to = $1`, w.privateTo)
	if err != nil {
		return w, err
	}
	tx.Hint(topic)
	for _, other := range others {
		if other.sameAs(w) {
			if w.Expires.After(other.Expires) {
				other.Expires = w.Expires
			}
			return other, tx.Exec(`UPDATE subscriptions SET expires = $2 WHERE id = $1`, other.ID, other.Expires.UnixMilli())
		}
	}
	lately, err := store.Value[int](tx, `SELECT COUNT(*) FROM subscriptions WHERE thread_id = $1 AND created > now_ms() - 3600000`, w.ThreadID)
	switch {
	case err != nil:
		return w, err
	case len(others) >= MaxLive:
		return w, record.Refuse(record.ErrTooMany, "there are %d watches already; cancel one first", len(others))
	case lately >= maxPerHour:
		return w, record.Refuse(record.ErrTooMany, "%d watches were made in this Thread within an hour; try again later", lately)
	}
	w.ID, w.State = record.WatchPrefix.New(), Waiting
	err = tx.Exec(`INSERT INTO subscriptions (id, seq, state, created, kinds, repo, number, sort, topic_id, branch, label, source, text, task,
			repeats, thread_id, author, worker_id, expires, second_hand, reply_channel, reply_to, origin, private_to, deliver_to)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM subscriptions), $2, now_ms(), $3, $4, $5, $6, $7, $8, $9, $10, $11, $12,
			$13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23)`,
		w.ID, w.State, record.JoinKinds(w.Kinds), w.Repo, w.Number, w.Sort, w.Topic, w.Branch, w.Label, w.source, w.Text, w.Task,
		w.Repeat, w.ThreadID, w.Author, w.Worker, w.Expires.UnixMilli(), w.SecondHand, w.replyTo.Channel, w.replyTo.To, w.origin, w.privateTo,
		w.DeliverTo)
	if err != nil {
		return w, err
	}
	return w, store.Announce(tx, w.ID, w.ThreadID, w.privateTo)
}

func (w Watch) sameAs(other Watch) bool {
	return w.Awaits() == other.Awaits() && w.Target == other.Target && w.Does() == other.Does() && w.ThreadID == other.ThreadID &&
		w.replyTo == other.replyTo && w.Author == other.Author && w.Worker == other.Worker && w.SecondHand == other.SecondHand &&
		w.DeliverTo == other.DeliverTo
}

func end(tx *store.Tx, w Watch, state State) error {
	if err := tx.Exec(`UPDATE subscriptions SET state = $2 WHERE id = $1 AND state = 'waiting'`, w.ID, state); err != nil {
		return err
	}
	return store.Announce(tx, w.ID, w.ThreadID, w.privateTo)
}

// giveUp ends a watch that will not fire, and tells the asker why. A Worker that rests on it would else rest for ever.
func giveUp(tx *store.Tx, w Watch, state State, why string) error {
	text := fmt.Sprintf("I am no longer watching for %s (%s): %s", w.subject(), w.ID, why)
	if err := end(tx, w, state); err != nil {
		return err
	}
	if err := w.say(tx, record.KindNotice, text); err != nil || w.Worker == "" {
		return err
	}
	worker, err := crew.Get(tx, w.Worker)
	if err != nil || !worker.State.Live() {
		return err
	}
	w.DeliverTo = ""
	return w.wake(tx, worker, "Your watch has ended without firing. The asker was told this: "+text)
}

// Cancel ends a watch that a viewer may see, and returns it.
func Cancel(tx *store.Tx, viewer store.Viewer, id string) (Watch, error) {
	w, err := cancellable(tx, viewer, id)
	if err != nil {
		return w, err
	}
	w.State = Cancelled
	return w, giveUp(tx, w, Cancelled, "it was cancelled.")
}

func cancellable(r store.Reader, viewer store.Viewer, id string) (Watch, error) {
	w, err := Show(r, viewer, id)
	if err == nil && w.State != Waiting {
		err = record.Conflict("%s has ended already (%s), so there is nothing to cancel", id, w.State)
	}
	return w, err
}

// Run expires each watch at its time, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	k.DB.Work(ctx, topic, func(ctx context.Context) (time.Duration, error) {
		if k.observing() {
			return store.SlowPoll, nil
		}
		next, err := k.expire(ctx)
		// A timer stands still while a laptop sleeps.
		return min(next, store.SlowPoll), err
	})
}

func (k *Keeper) observing() bool { return k.Intake.Config.Now().Gate.Observing() }

// expire returns the time until it is next needed.
func (k *Keeper) expire(ctx context.Context) (time.Duration, error) {
	ms, err := store.Value[int64](k.DB.Read(ctx), `SELECT COALESCE(MIN(expires) - now_ms(), 60000) FROM subscriptions WHERE state = 'waiting'`)
	if err != nil || ms > 0 {
		return time.Duration(ms) * time.Millisecond, err
	}
	return 0, k.DB.Write(ctx, func(tx *store.Tx) error {
		due, err := where(tx, `s.state = 'waiting' AND s.expires <= now_ms()`)
		if err != nil {
			return err
		}
		return store.ForEach(due, func(w Watch) error {
			if w.State != Waiting {
				return end(tx, w, w.State)
			}
			return giveUp(tx, w, Expired, "it has expired. Ask again if you still want it.")
		})
	})
}
