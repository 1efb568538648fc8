package crew

import (
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/mark"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// MaxRounds is how often work starts or resumes on a Thread with no word from a
// person, before it stops to ask for one.
const MaxRounds = 3

// The kinds of Trigger that a schedule makes.
const (
	// KindSchedule is a run that a person asked for, so it is no automatic round.
	KindSchedule record.Kind = "schedule"
	// KindReminder is one that an agent set by itself, which always is.
	KindReminder record.Kind = "reminder"
)

// MaxTask is the most bytes in a task.
const MaxTask = 16 << 10

// An Order asks for a Worker.
type Order struct {
	// Origin is the Trigger that the work is for. The report goes back to it.
	Origin record.Trigger
	Task   string
	// Profile and Workspace are empty for the defaults.
	Profile, Workspace string
	// FollowUp wakes the Router at the Worker's end.
	FollowUp bool
	// SecondHand says that the task was written with outside content in view. It marks the Worker.
	SecondHand bool
}

// Start makes a Worker and gives it the Trigger. If the Thread has an owner,
// that one gets the Trigger and the task instead, and attached is true.
func Start(tx *store.Tx, order Order) (w record.Worker, attached bool, err error) {
	if len(order.Task) > MaxTask {
		return w, false, record.Refuse(record.ErrInvalid, "the task has %d bytes, over the limit of %d; name IDs instead of quoting", len(order.Task), MaxTask)
	}
	thread, err := store.Thread(tx, order.Origin.ThreadID)
	if err != nil {
		return w, false, err
	}
	// An owner that handed this very Trigger back cannot be the one to take it.
	declined, err := Declined(tx, thread.Owner, order.Origin.ID)
	if err != nil {
		return w, false, err
	}
	if thread.Owner != "" && !declined {
		if w, err = Get(tx, thread.Owner); err != nil || w.Origin == order.Origin.ID && w.Task == order.Task {
			return w, true, err
		}
		return w, true, Ask(tx, w, order)
	}
	id := record.WorkerPrefix.New()
	err = tx.Exec(`INSERT INTO workers (id, seq, private_to, profile, thread_id, origin, reply_channel, reply_to, follow_up,
			outside, workspace, task, second_hand, created, updated)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM workers), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, now_ms(), now_ms())`,
		id, thread.PrivateTo, order.Profile, thread.ID, order.Origin.ID, order.Origin.ReplyTo.Channel, order.Origin.ReplyTo.To,
		order.FollowUp, thread.Outside || order.SecondHand || order.Origin.SecondHand, order.Workspace, tx.Redact(order.Task), order.SecondHand)
	if err == nil {
		err = mailbox.Open(tx, id, mailbox.WorkerRole, thread.PrivateTo)
	}
	if err == nil {
		w, err = Get(tx, id)
	}
	if err == nil {
		err = Follow(tx, w, thread)
	}
	if err == nil {
		err = beginRound(tx, w, order.Origin, "")
	}
	return w, false, err
}

// Ask sends an order's Trigger to a Worker that exists, with the order's task if it has one.
func Ask(tx *store.Tx, w record.Worker, order Order) error {
	if order.SecondHand {
		if err := mark.Worker(tx, w.ID); err != nil {
			return err
		}
	}
	note := ""
	if order.Task != "" {
		note = "The Router asks: " + tx.Redact(record.Head(order.Task, MaxTask))
	}
	return Send(tx, w, order.Origin, note)
}

// Follow has a Worker told of a topic's events. It becomes the owner, and is
// woken by them, if the topic has none.
func Follow(tx *store.Tx, w record.Worker, thread record.Thread) error {
	err := tx.Exec(`INSERT INTO follows (thread_id, worker_id, created) VALUES ($1, $2, now_ms()) ON CONFLICT DO NOTHING`, thread.ID, w.ID)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE threads SET owner = $2 WHERE id = $1 AND owner = '' AND NOT general AND private_to = $3`, thread.ID, w.ID, w.PrivateTo)
}

// Send wakes a Worker with a Trigger. One that has reported resumes, with its
// history.
func Send(tx *store.Tx, w record.Worker, t record.Trigger, note string) error {
	if w.State.Final() {
		return record.Refuse(record.ErrConflict, "%s has %s and cannot resume; start another Worker", w.ID, w.State)
	}
	// A Worker is shown the whole of what it is given.
	if t.SecondHand {
		if err := mark.Worker(tx, w.ID); err != nil {
			return err
		}
	}
	if !w.State.Live() || t.Kind == KindReminder {
		return beginRound(tx, w, t, note)
	}
	return give(tx, w, t, note)
}

// HeardFromPerson starts the count of a Thread's rounds afresh.
func HeardFromPerson(tx *store.Tx, threadID string) error {
	return tx.Exec(`UPDATE threads SET rounds = 0, round_cause = '' WHERE id = $1 AND rounds > 0`, threadID)
}

// beginRound sets a Worker to work, unless that has happened too often with no
// person asking for it.
func beginRound(tx *store.Tx, w record.Worker, cause record.Trigger, note string) error {
	automatic, err := isAutomatic(tx, cause)
	if err != nil {
		return err
	}
	if automatic {
		rounds, err := store.Value[int](tx, `UPDATE threads SET rounds = rounds + CASE WHEN round_cause = $2 THEN 0 ELSE 1 END,
			round_cause = $2 WHERE id = $1 RETURNING rounds`, cause.ThreadID, cause.ID)
		if err != nil {
			return err
		}
		if rounds > MaxRounds {
			return holdForPerson(tx, w, cause)
		}
	}
	return resume(tx, w, cause, note)
}

func resume(tx *store.Tx, w record.Worker, cause record.Trigger, note string) error {
	if err := tx.Exec(`UPDATE workers SET outcome = '', updated = now_ms() WHERE id = $1`, w.ID); err != nil {
		return err
	}
	if err := announce(tx, w); err != nil {
		return err
	}
	return give(tx, w, cause, note)
}

// isAutomatic reports whether work for a Trigger could be part of a loop. In a
// general conversation, each event from outside is a matter of its own.
func isAutomatic(r store.Reader, cause record.Trigger) (bool, error) {
	switch {
	case cause.Kind == record.KindMessage || cause.Kind == KindSchedule:
		return false, nil
	case cause.Kind == KindReminder || cause.Source == outbox.Source:
		return true, nil
	}
	return store.Value[bool](r, `SELECT NOT general FROM threads WHERE id = $1`, cause.ThreadID)
}

func holdForPerson(tx *store.Tx, w record.Worker, cause record.Trigger) error {
	if w.State != record.WorkerBlocked {
		pull, err := PullOf(tx, w.ID)
		if err != nil {
			return err
		}
		at, err := venueFor(tx, w, pull, cause)
		if err != nil {
			return err
		}
		w.FollowUp = false
		_, err = finishAt(tx, w, []venue{at}, Ending{
			State: record.WorkerBlocked, Cites: []string{cause.ID},
			Text: "I have had three rounds at this with no word from a person, and it is still not settled: " + cause.Summary +
				"\n\nReply here and I will go on.",
		})
		if err != nil {
			return err
		}
	}
	return mailbox.Deliver(tx, w.ID, cause, false, "")
}

func give(tx *store.Tx, w record.Worker, t record.Trigger, note string) error {
	if err := store.AddLinks(tx, w.ID, store.Given, t.ID); err != nil {
		return err
	}
	return mailbox.Deliver(tx, w.ID, t, true, note)
}

// TellFollowers lets a Trigger ride along to the Workers that follow its topic,
// but for one that has been given it already.
func TellFollowers(tx *store.Tx, t record.Trigger, except string) error {
	followers, err := store.Column[string](tx, `SELECT w.id FROM follows f JOIN workers w ON w.id = f.worker_id
		WHERE f.thread_id = $1 AND w.id <> $2 AND w.outcome NOT IN ('failed', 'stopped')`, t.ThreadID, except)
	for i := 0; i < len(followers) && err == nil; i++ {
		err = mailbox.Deliver(tx, followers[i], t, false, "")
	}
	return err
}

// HandBack returns to the Router a Trigger that a Worker was given.
func HandBack(tx *store.Tx, w record.Worker, triggerID string) error {
	given, err := store.Exists(tx, `SELECT 1 FROM links WHERE from_id = $1 AND relation = $2 AND to_id = $3`, w.ID, store.Given, triggerID)
	if err != nil {
		return err
	}
	if !given {
		return record.Refuse(record.ErrInvalid, "%q is not a Trigger that you were given, so there is nothing to hand back", record.Line(triggerID, 60))
	}
	if declined, err := Declined(tx, w.ID, triggerID); declined || err != nil {
		return err
	}
	t, err := store.Trigger(tx, triggerID)
	if err != nil {
		return err
	}
	if err := store.AddLinks(tx, w.ID, store.HandedBack, t.ID); err != nil {
		return err
	}
	return mailbox.ToRouter(tx, t, true, w.ID+" handed this back as not part of its task.")
}

// Declined reports whether a Worker has handed a Trigger back.
func Declined(r store.Reader, workerID, triggerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM links WHERE from_id = $1 AND relation = $2 AND to_id = $3`, workerID, store.HandedBack, triggerID)
}
