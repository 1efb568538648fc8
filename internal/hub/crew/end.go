package crew

import (
	"fmt"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// An Ending is a Worker's final report.
type Ending struct {
	// State is done, blocked or failed.
	State record.WorkerState
	Text  string
	Cites []string
	// LocalAdvice follows the text where it stays on the hub, and not on a channel.
	LocalAdvice string
}

// Say posts a Worker's words where it was last asked, if that is a place where
// it may speak: the address that was fixed at its start, or its pull request.
func Say(tx *store.Tx, w record.Worker, kind record.Kind, summary, text string, cites []string) (record.Trigger, error) {
	waiting, err := venues(tx, w)
	if err != nil {
		return record.Trigger{}, err
	}
	return waiting[0].post(tx, outbox.Message{Kind: kind, Author: w.ID, Summary: summary, Text: text}, cites)
}

// Finish posts a Worker's final report, wherever someone waits for it, and ends
// its work.
func Finish(tx *store.Tx, w record.Worker, e Ending) (record.Trigger, error) {
	waiting, err := venues(tx, w)
	if err != nil {
		return record.Trigger{}, err
	}
	return finishAt(tx, w, waiting, e)
}

func finishAt(tx *store.Tx, w record.Worker, waiting []venue, e Ending) (report record.Trigger, err error) {
	pull, err := PullOf(tx, w.ID)
	for i := len(waiting) - 1; i >= 0 && err == nil; i-- {
		text := e.Text
		if e.LocalAdvice != "" && waiting[i].to.Channel == "" {
			text += "\n" + e.LocalAdvice
		}
		if pull.URL != "" && waiting[i].threadID != pull.ThreadID {
			text += "\nPull request: " + pull.URL
		}
		report, err = waiting[i].post(tx, outbox.Message{Kind: record.KindReport, Author: w.ID, Summary: string(e.State) + ": " + e.Text, Text: text}, e.Cites)
	}
	if err == nil {
		err = store.AddLinks(tx, w.ID, store.Reported, report.ID)
	}
	if err == nil {
		err = tx.Exec(`UPDATE workers SET report = $2, answered_seq = (SELECT read_seq FROM agents WHERE id = $1) WHERE id = $1`, w.ID, report.ID)
	}
	if err == nil {
		note := ""
		if w.FollowUp {
			note = "You asked to be woken at this Worker's end. Its report has been posted already."
		}
		err = mailbox.ToRouter(tx, report, w.FollowUp, note)
	}
	if err != nil {
		return report, err
	}
	return report, end(tx, w, e.State)
}

// Stop ends a Worker and its jobs at once, with no model asked. The reason
// finishes the sentence "Stopped wkr_…".
func Stop(tx *store.Tx, w record.Worker, reason string) error {
	return stop(tx, w, record.Address{}, reason)
}

func stop(tx *store.Tx, w record.Worker, tell record.Address, reason string) error {
	if !w.State.Live() && w.State != record.WorkerBlocked {
		return record.Refuse(record.ErrConflict, "%s is %s already, so there is nothing to stop", w.ID, w.State)
	}
	notice, err := outbox.Post(tx, outbox.Message{
		ThreadID: w.ThreadID, To: tell, Kind: record.KindNotice, Text: fmt.Sprintf("Stopped %s %s.", w.ID, reason),
	})
	if err != nil {
		return err
	}
	if err := mailbox.ToRouter(tx, notice, false, ""); err != nil {
		return err
	}
	return end(tx, w, record.WorkerStopped)
}

// StandDown takes a Thread from its owner, which is stopped if it is at work.
func StandDown(tx *store.Tx, thread record.Thread, cause record.Trigger) error {
	if thread.Owner == "" {
		return nil
	}
	w, err := Get(tx, thread.Owner)
	if err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE threads SET owner = '' WHERE id = $1`, thread.ID); err != nil || w.State == record.WorkerDone {
		return err
	}
	// Whoever merged or pushed knows why. Someone who waits in a chat does not.
	var tell record.Address
	if w.ThreadID != thread.ID && w.ReplyTo.Channel != cause.Source {
		tell = w.ReplyTo
	}
	return stop(tx, w, tell, "because "+cause.ID+" overtook its work")
}

func end(tx *store.Tx, w record.Worker, state record.WorkerState) error {
	err := tx.Exec(`UPDATE workers SET outcome = $2, updated = now_ms() WHERE id = $1`, w.ID, state)
	if err == nil && state != record.WorkerBlocked {
		err = jobs.StopAll(tx, w.ID)
	}
	if err == nil && state.Final() {
		err = retire(tx, w)
	}
	if err == nil {
		err = returnUnread(tx, w, state)
	}
	if err != nil {
		return err
	}
	return announce(tx, w)
}

func retire(tx *store.Tx, w record.Worker) error {
	err := tx.Exec(`UPDATE threads SET owner = '' WHERE owner = $1 AND id IN (SELECT thread_id FROM follows WHERE worker_id = $1)`, w.ID)
	if err != nil {
		return err
	}
	return mailbox.Disable(tx, w.ID)
}

// returnUnread gives the Router what arrived too late for a Worker. The Trigger
// that started it stays out, or a stop would only lead to another start.
func returnUnread(tx *store.Tx, w record.Worker, state record.WorkerState) error {
	unread, err := mailbox.Drain(tx, w.ID)
	for i := 0; i < len(unread) && err == nil; i++ {
		t := unread[i].Trigger
		if t.Kind == KindReminder && t.Author == w.ID {
			// Its own reminder came while it was reporting, and is nobody else's.
			if state == record.WorkerDone {
				err = resume(tx, w, t, "")
			}
		} else if t.Source != outbox.Source && t.ID != w.Origin {
			err = mailbox.ToRouter(tx, t, true, fmt.Sprintf("This was for %s, which ended (%s) before reading it.", w.ID, state))
		}
	}
	return err
}
