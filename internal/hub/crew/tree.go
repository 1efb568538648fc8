package crew

import (
	"cmp"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Worker that delegates is the parent of its parts, and all Workers under one that was asked by
// nobody else are a tree. A part has its parent's Thread, Trigger and privacy, and does not own the Thread.

const (
	// MaxParts is the most parts in one tree, at any depth and over its whole life.
	MaxParts = 20
	// maxTasks is how often a parent can speak to one part. No person is heard in between, so nothing else ends their talk.
	maxTasks = 10
)

// InTree is SQL for the IDs of the Worker $2 and of all parts under it, if it is at the top.
const InTree = `(SELECT id FROM workers WHERE id = $2 UNION ALL SELECT id FROM workers WHERE root = $2)`

// RootOf returns the Worker at the top of a Worker's tree, which may be that one itself.
func RootOf(r store.Reader, id string) (string, error) {
	root, err := store.Optional[string](r, `SELECT root FROM workers WHERE id = $1`, id)
	return cmp.Or(root, id), err
}

// Tree returns a Worker that is at the top, and all parts under it.
func Tree(r store.Reader, root string) ([]record.Worker, error) {
	return where(r, `w.id = $1 OR w.root = $1 ORDER BY w.seq`, root)
}

// Parts returns the Workers that one has delegated to, oldest first.
func Parts(r store.Reader, id string) ([]record.Worker, error) {
	return where(r, `w.parent = $1 ORDER BY w.seq`, id)
}

// Given returns the IDs of the Triggers that a Worker was given, and then of those that the Workers above it were.
func Given(r store.Reader, id string) (all []string, _ error) {
	for id != "" {
		given, err := store.Linked(r, id, store.Given)
		if err != nil {
			return nil, err
		}
		all = append(all, given...)
		if id, err = store.Optional[string](r, `SELECT parent FROM workers WHERE id = $1`, id); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// CheckRoom refuses so many new parts for a Worker, if they would pass a limit.
func CheckRoom(r store.Reader, parent record.Worker, more int) error {
	if parent.Parent != parent.Root {
		return record.Forbidden("you are a part of a part, and work is split no further than that; do it yourself")
	}
	made, err := store.Value[int](r, `SELECT COUNT(*) FROM workers WHERE root = $1`, cmp.Or(parent.Root, parent.ID))
	if err != nil || made+more <= MaxParts {
		return err
	}
	return record.Refuse(record.ErrTooMany, "one task has at most %d parts, and this one has had %d; "+
		"give more work to a part that you have, or do it yourself", MaxParts, made)
}

// Delegate starts a part. Of the order, only the task, the profile, the workspace and From count.
func Delegate(tx *store.Tx, parent record.Worker, order Order) (w record.Worker, err error) {
	if err := CheckRoom(tx, parent, 1); err != nil {
		return w, err
	}
	if order.SecondHand, err = Marked(tx, parent.ID); err != nil {
		return w, err
	}
	order.Origin = record.Trigger{ID: parent.Origin, ThreadID: parent.ThreadID, ReplyTo: parent.ReplyTo}
	order.Apart, order.parent = true, parent
	w, _, err = Start(tx, order)
	return w, err
}

// adopt makes a new Worker a part, and sets it to work.
func adopt(tx *store.Tx, w, parent record.Worker) (record.Worker, error) {
	w.Parent, w.Root = parent.ID, cmp.Or(parent.Root, parent.ID)
	if err := tx.Exec(`UPDATE workers SET parent = $2, root = $3 WHERE id = $1`, w.ID, w.Parent, w.Root); err != nil {
		return w, err
	}
	// The task is not repeated here, where forgetting its Trigger would not find it.
	return w, Instruct(tx, parent, w, "Do your task, which is one part of mine, and report to me.")
}

// PartOf returns one of a Worker's own parts.
func PartOf(r store.Reader, parent record.Worker, id string) (record.Worker, error) {
	part, err := store.Visible(r, store.Viewer(parent.PrivateTo), record.WorkerPrefix, id, Get)
	if err == nil && part.Parent != parent.ID {
		err = record.Forbidden("%s is not a part of yours; name one that you have delegated to", id)
	}
	return part, err
}

// Instruct wakes a part with its parent's words, for which it owes a report.
func Instruct(tx *store.Tx, parent, part record.Worker, text string) error {
	given, err := store.Value[int](tx, `SELECT COUNT(*) FROM links l JOIN triggers t ON t.id = l.to_id
		WHERE l.from_id = $1 AND l.relation = $2 AND t.kind = $3`, part.ID, store.Given, record.KindTask)
	if err != nil {
		return err
	}
	if given >= maxTasks {
		return record.Refuse(record.ErrTooMany, "you have spoken to %s %d times, which is the limit; finish its work yourself", part.ID, given)
	}
	t, err := sayInTree(tx, parent, record.KindTask, parent.ID+" gives work to its part "+part.ID, text)
	if err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE workers SET owes = TRUE WHERE id = $1`, part.ID); err != nil {
		return err
	}
	return Send(tx, part, t, "")
}

// sayInTree stores words between a parent and a part. They are in the Thread, and go to no channel.
func sayInTree(tx *store.Tx, w record.Worker, kind record.Kind, summary, text string) (record.Trigger, error) {
	marked, err := Marked(tx, w.ID)
	if err != nil {
		return record.Trigger{}, err
	}
	return outbox.Post(tx, outbox.Message{ThreadID: w.ThreadID, Kind: kind, Author: w.ID, Summary: summary, Text: text, SecondHand: marked})
}

// Dismiss stops a part for its parent, which needs no word of that.
func Dismiss(tx *store.Tx, part record.Worker) error {
	if err := checkStoppable(part); err != nil {
		return err
	}
	if err := end(tx, part, Ending{State: record.WorkerStopped}); err != nil {
		return err
	}
	return wakeParent(tx, part, false)
}

// dismissParts stops the parts of a Worker that is over: those whose report nobody would hear and, if it was stopped, all.
func dismissParts(tx *store.Tx, w record.Worker) error {
	parts, err := where(tx, `w.parent = $1 AND w.outcome IN ('', 'blocked') AND (w.owes OR $2)`, w.ID, w.State == record.WorkerStopped)
	if err != nil {
		return err
	}
	return store.ForEach(parts, func(part record.Worker) error { return end(tx, part, Ending{State: record.WorkerStopped}) })
}

// pauseParts pauses or resumes all that are at work under a Worker. An empty problem resumes them.
func pauseParts(tx *store.Tx, id, problem string) error {
	parts, err := Parts(tx, id)
	if err != nil {
		return err
	}
	return store.ForEach(parts, func(part record.Worker) error {
		if err := pauseParts(tx, part.ID, problem); err != nil || !part.State.Live() {
			return err
		}
		if err := Announce(tx, part); err != nil {
			return err
		}
		if problem == "" {
			return mailbox.Resume(tx, part.ID)
		}
		return mailbox.Disable(tx, part.ID, problem)
	})
}
