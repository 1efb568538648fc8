package crew

import (
	"fmt"
	"strings"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Ask sends an order's Trigger to a Worker that exists, with the order's task if it has one.
func Ask(tx *store.Tx, w record.Worker, order Order) error {
	if order.SecondHand {
		if err := Mark(tx, w.ID); err != nil {
			return err
		}
	}
	note := ""
	if order.Task != "" {
		note = "What is asked of you: " + tx.Redact(record.Head(order.Task, MaxTask))
	}
	if from := order.From.String(); from != "" {
		note = tx.Redact(fmt.Sprintf("This is to start from %q, which `sync` brings in.\n", from)) + note
	}
	ofPlan, err := wantPlanIf(tx, w.ID, order.Task)
	if err != nil {
		return err
	}
	return Send(tx, w, order.Origin, withRemark(note, ofPlan))
}

// Send wakes a Worker with a Trigger. One that has reported resumes, with its
// history.
func Send(tx *store.Tx, w record.Worker, t record.Trigger, note string) error {
	if w.State.Final() {
		return record.Conflict("%s has %s and cannot resume; start another Worker", w.ID, w.State)
	}
	if err := checkWorkspace(w, t); err != nil {
		return err
	}
	// A Worker is shown the whole of what it is given.
	if t.SecondHand {
		if err := Mark(tx, w.ID); err != nil {
			return err
		}
	}
	if !w.State.Live() || t.Kind == KindReminder {
		return beginRound(tx, w, t, note)
	}
	return give(tx, w, t, note)
}

func give(tx *store.Tx, w record.Worker, t record.Trigger, note string) error {
	if err := store.AddLinks(tx, w.ID, store.Given, t.ID); err != nil {
		return err
	}
	// Nobody can write in a hook's Thread, so a word under the report in its place has to count there.
	if t.Kind == record.KindMessage && t.ThreadID != w.ThreadID && !t.Outside {
		if err := store.ResetRounds(tx, w.ThreadID); err != nil {
			return err
		}
	}
	ofPlan, err := heedPlan(tx, w.ID, t)
	if err != nil {
		return err
	}
	if err := mailbox.Deliver(tx, w.ID, t, true, withRemark(note, ofPlan)); err != nil {
		return err
	}
	return giveHeldReports(tx, w.ID)
}

// withRemark puts Earshot's own words, if there are any, before a note.
func withRemark(note, remark string) string {
	if remark == "" {
		return note
	}
	return strings.TrimSpace("[Earshot: " + remark + "]\n" + note)
}

// HandBack returns to the Router a Trigger that a Worker was given.
func HandBack(tx *store.Tx, w record.Worker, triggerID string) error {
	given, err := store.HasLink(tx, w.ID, store.Given, triggerID)
	if err != nil {
		return err
	}
	if !given {
		return record.Invalid("%q is not a Trigger that you were given, so there is nothing to hand back", record.Line(triggerID, 60))
	}
	if declined, err := Declined(tx, w.ID, triggerID); declined || err != nil {
		return err
	}
	t, err := store.Trigger(tx, triggerID)
	if err != nil {
		return err
	}
	if t.Kind.InTree() {
		return record.Invalid("%s is from %s, and no matter for the Router; deal with it, or say in your report why you cannot", t.ID, t.Author)
	}
	if err := store.AddLinks(tx, w.ID, store.HandedBack, t.ID); err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM deliveries WHERE worker_id = $1 AND trigger_id = $2`, w.ID, t.ID); err != nil {
		return err
	}
	return mailbox.ToRouter(tx, t, true, w.ID+" handed this back as not part of its task.")
}

// Declined reports whether a Worker has handed a Trigger back.
func Declined(r store.Reader, workerID, triggerID string) (bool, error) {
	return store.HasLink(r, workerID, store.HandedBack, triggerID)
}
