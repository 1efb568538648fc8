package crew

import (
	"encoding/json"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// The kinds of Trigger that bear on a Worker's state.
const (
	// KindSchedule is a schedule's run that a person asked for, so it is no automatic round.
	KindSchedule record.Kind = "schedule"
	// KindReminder is one that an agent set by itself, which always is.
	KindReminder record.Kind = "reminder"
	// KindWatch starts the task of a watch that a person asked for, so it is no automatic round either.
	KindWatch record.Kind = "watch"
	// KindApproval says what became of a Worker's request.
	KindApproval record.Kind = "approval"
)

// MaxTask is the most bytes in a task.
const MaxTask = 16 << 10

// An Order asks for a Worker.
type Order struct {
	// Origin is the Trigger that the work is for. The report goes back to it.
	Origin record.Trigger
	Task   string
	// Command is the text that a person's /name stands for. It follows the task of a new Worker, and has its own limit.
	Command string
	// Profile and Workspace are empty for the defaults.
	Profile, Workspace string
	// From is zero for a start from the Thread's own code.
	From From
	// FollowUp wakes the Router at the Worker's end.
	FollowUp bool
	// SecondHand says that the task was written with outside content in view. It marks the Worker.
	SecondHand bool
	// Apart asks for a new Worker even if the Thread has an owner. Share is [record.Worker.Share].
	Apart bool
	Share string
	// parent is set by [Delegate].
	parent record.Worker
}

// Start makes a Worker and gives it the Trigger. If the Thread has an owner,
// that one gets the Trigger and the task instead, and attached is true, unless the order is Apart.
func Start(tx *store.Tx, order Order) (w record.Worker, attached bool, err error) {
	if len(order.Task) > MaxTask {
		return w, false, record.Invalid("the task has %d bytes, over the limit of %d; name IDs instead of quoting", len(order.Task), MaxTask)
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
	if thread.Owner != "" && !declined && !order.Apart {
		if w, err = Get(tx, thread.Owner); err != nil || w.Origin == order.Origin.ID && w.Task == order.Task {
			return w, true, err
		}
		return w, true, Ask(tx, w, order)
	}
	if order.Command != "" {
		order.Task += "\n\n" + order.Command
	}
	w, err = create(tx, order, thread)
	return w, false, err
}

func create(tx *store.Tx, order Order, thread record.Thread) (w record.Worker, err error) {
	id, marked := record.WorkerPrefix.New(), thread.Outside || order.SecondHand || order.Origin.SecondHand
	if order.Workspace, err = workspaceFor(tx, order); err != nil {
		return w, err
	}
	var from []byte
	if order.From != (From{}) {
		from, _ = json.Marshal(order.From) // It has only strings.
	}
	err = tx.Exec(`INSERT INTO workers (id, seq, private_to, profile, thread_id, origin, reply_channel, reply_to, follow_up,
			outside, workspace, task, second_hand, start_from, share, created, updated)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM workers), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14,
			now_ms(), now_ms())`,
		id, thread.PrivateTo, order.Profile, thread.ID, order.Origin.ID, order.Origin.ReplyTo.Channel, order.Origin.ReplyTo.To,
		order.FollowUp, marked, order.Workspace, tx.Redact(order.Task), order.SecondHand, tx.Redact(string(from)), order.Share)
	if err != nil {
		return w, err
	}
	if err := mailbox.Open(tx, id, mailbox.WorkerRole, thread.PrivateTo); err != nil {
		return w, err
	}
	if w, err = Get(tx, id); err != nil {
		return w, err
	}
	if order.parent.ID != "" {
		return adopt(tx, w, order.parent)
	}
	if err := seat(tx, w, thread); err != nil {
		return w, err
	}
	wish := order.Task
	if order.Origin.Kind == record.KindMessage && !order.Origin.Outside {
		wish += "\n" + order.Origin.Summary // it has a mail's subject
	}
	ofPlan, err := wantPlanIf(tx, w.ID, wish)
	if err != nil {
		return w, err
	}
	note := ""
	if w.Share != "" {
		note = withRemark("", "Yours is part "+w.Share+". Other Workers have the rest of what is asked here, so do only your task.")
	}
	return w, beginRound(tx, w, order.Origin, withRemark(note, ofPlan))
}
