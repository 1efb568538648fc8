package crew

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Worker is at work, or has an outcome: done, blocked, failed or stopped. Only
// the outcome is stored. While it is at work, its [record.WorkerState] is that of
// its agent, in which idle counts as waiting.
const (
	// StateColumn is that state in SQL on [Tables].
	StateColumn = `COALESCE(NULLIF(w.outcome, ''), NULLIF(` + mailbox.StateColumn + `, '` + string(mailbox.Idle) + `'), 'waiting')`
	isAtWork    = `w.outcome = ''`
	// HasEnded holds for a Worker that is done, has failed or has been stopped.
	HasEnded = `w.outcome <> '' AND w.outcome <> 'blocked'`
	// IsFinal is [record.WorkerState.Final] in SQL on workers w, for the queries of other packages that join them.
	IsFinal = `w.outcome IN ('failed', 'stopped')`
)

// MaxRounds is how often work starts or resumes on a Thread with no word from a
// person, before it stops to ask for one.
const MaxRounds = 3

// beginRound sets a new, done or blocked Worker to work, unless that has happened
// too often with no person asking for it.
func beginRound(tx *store.Tx, w record.Worker, cause record.Trigger, note string) error {
	tooMany, err := countRound(tx, cause)
	if err != nil {
		return err
	}
	if tooMany {
		return holdForPerson(tx, w, cause)
	}
	if err := setOutcome(tx, w, ""); err != nil {
		return err
	}
	return give(tx, w, cause, note)
}

// countRound counts work for a Trigger that could be part of a loop. In a general
// conversation, each event from outside is a matter of its own.
func countRound(tx *store.Tx, cause record.Trigger) (tooMany bool, err error) {
	if cause.Kind.IsRequest() || cause.Kind == KindSchedule || cause.Kind == KindWatch || cause.Kind == record.KindTask {
		return false, nil
	}
	if cause.Kind != KindReminder && cause.Source != outbox.Source {
		if thread, err := store.Thread(tx, cause.ThreadID); thread.General || err != nil {
			return false, err
		}
	}
	rounds, err := store.CountRound(tx, cause)
	return rounds > MaxRounds, err
}

// holdForPerson moves a Worker to blocked. It is shown the Trigger when it resumes.
func holdForPerson(tx *store.Tx, w record.Worker, cause record.Trigger) error {
	if w.State != record.WorkerBlocked {
		at, err := destinationFor(tx, w, cause)
		if err != nil {
			return err
		}
		w.FollowUp = false
		_, err = finishAt(tx, w, []destination{at}, Ending{
			State: record.WorkerBlocked, Cites: []string{cause.ID}, forPerson: true,
			Text: "I have had three rounds at this with no word from a person, and it is still not settled: " + cause.Summary +
				"\n\nReply here and I will go on.",
		})
		if err != nil {
			return err
		}
	}
	return mailbox.Deliver(tx, w.ID, cause, false, "")
}

// An Ending is a Worker's final report.
type Ending struct {
	// State is done, blocked or failed.
	State record.WorkerState
	Text  string
	Cites []string
	// Footer follows the text, once in each Thread.
	Footer string
	// LocalAdvice follows the text where it stays on the hub, and not on a channel.
	LocalAdvice string
	// forPerson says that nothing but a person's word is to resume the Worker.
	forPerson bool
}

// Finish moves a Worker to done, blocked or failed, and posts its report wherever someone waits for it.
func Finish(tx *store.Tx, w record.Worker, e Ending) (record.Trigger, error) {
	if e.State == record.WorkerDone {
		if err := checkPartsHeard(tx, w.ID); err != nil {
			return record.Trigger{}, err
		}
	}
	waiting, err := destinations(tx, w, e.State != record.WorkerBlocked)
	if err != nil {
		return record.Trigger{}, err
	}
	return finishAt(tx, w, waiting, e)
}

func finishAt(tx *store.Tx, w record.Worker, waiting []destination, e Ending) (report record.Trigger, _ error) {
	ofParts, err := workOfParts(tx, w)
	if err != nil {
		return report, err
	}
	e.Text, e.Footer = withShare(w, e.Text), e.Footer+ofParts
	parent, people, err := listeners(tx, w)
	if err == nil && people {
		report, err = postReport(tx, w, waiting, e)
	}
	if err != nil {
		return report, err
	}
	if parent {
		return endPart(tx, w, e)
	}
	return report, end(tx, w, e)
}

// Stop moves a Worker that is at work or blocked to stopped, with no model asked.
// The reason finishes the sentence "Stopped wkr_…".
func Stop(tx *store.Tx, w record.Worker, reason string) error {
	return stop(tx, w, record.Address{}, reason)
}

func checkStoppable(w record.Worker) error {
	if !w.State.Live() && w.State != record.WorkerBlocked {
		return record.Conflict("%s is %s already, so there is nothing to stop", w.ID, w.State)
	}
	return nil
}

func stop(tx *store.Tx, w record.Worker, tell record.Address, reason string) error {
	if err := checkStoppable(w); err != nil {
		return err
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
	e := Ending{State: record.WorkerStopped, Text: "It was stopped " + reason + ", so do not start its task again unasked."}
	if parent, _, err := listeners(tx, w); err != nil {
		return err
	} else if !parent {
		return end(tx, w, e)
	}
	_, err = endPart(tx, w, e)
	return err
}

// Pause moves a Worker that is at work to paused, with its parts. The reason says who did, and why.
func Pause(tx *store.Tx, w record.Worker, reason string) error {
	if !w.State.Live() {
		return record.Conflict("%s is %s, so there is nothing to pause", w.ID, w.State)
	}
	problem := record.Line("paused "+reason, 400) + "; `earshot resume " + w.ID + "` goes on"
	if err := errors.Join(mailbox.Disable(tx, w.ID, problem), pauseParts(tx, w.ID, problem)); err != nil {
		return err
	}
	return Announce(tx, w)
}

// Resume lets a paused Worker go on, with its parts.
func Resume(tx *store.Tx, w record.Worker) error {
	if w.State != record.WorkerPaused {
		return record.Conflict("%s is %s, not paused", w.ID, w.State)
	}
	if err := errors.Join(mailbox.Resume(tx, w.ID), pauseParts(tx, w.ID, "")); err != nil {
		return err
	}
	return Announce(tx, w)
}

// end gives a Worker its outcome. Only a blocked one keeps its jobs and its parts.
func end(tx *store.Tx, w record.Worker, e Ending) error {
	if err := setOutcome(tx, w, e.State); err != nil {
		return err
	}
	if err := jobs.DetachAll(tx, w.ID); err != nil {
		return err
	}
	if w.State = e.State; w.State != record.WorkerBlocked {
		if _, err := jobs.StopWithin(tx, w.ID); err != nil {
			return err
		}
		if err := dismissParts(tx, w); err != nil {
			return err
		}
	}
	if w.State.Final() {
		if err := retire(tx, w.ID); err != nil {
			return err
		}
	}
	unread, err := mailbox.Drain(tx, w.ID, KindApproval)
	if err != nil {
		return err
	}
	if !w.State.Final() && !e.forPerson {
		if resumed, err := resumeForUnread(tx, w, unread); resumed || err != nil {
			return err
		}
	}
	return store.ForEach(unread, func(entry mailbox.Entry) error { return passOn(tx, w, entry.Trigger) })
}

// serviceRest is how long the services of a blocked Worker go on, for a person to look at.
const serviceRest = 24 * time.Hour

// StopIdleServices stops the services of up to so many Workers that have long been blocked, and reports whether there were any.
func StopIdleServices(tx *store.Tx, limit int) (bool, error) {
	ids, err := store.Column[string](tx, `SELECT DISTINCT w.id FROM jobs j JOIN workers w ON w.id = j.worker_id
		WHERE `+jobs.IsServing+` AND NOT `+isAtWork+` AND w.updated < now_ms() - $1 LIMIT $2`, serviceRest.Milliseconds(), limit)
	if err != nil {
		return false, err
	}
	return len(ids) > 0, store.ForEach(ids, func(id string) error { return jobs.StopServices(tx, id) })
}

func setOutcome(tx *store.Tx, w record.Worker, outcome record.WorkerState) error {
	// The time of an end that is left behind is kept as [Clone.Life]. Being negative, it matches no later end.
	moved, err := tx.Changed(`UPDATE workers AS w SET outcome = $2, updated = now_ms(), resumed_from = w.outcome,
		owes = w.owes AND $2 IN ('', 'blocked'), settled_seq = CASE WHEN $2 = 'done' THEN w.answered_seq ELSE w.settled_seq END,
		end_told = CASE WHEN `+HasEnded+` THEN -w.updated ELSE w.end_told END WHERE w.id = $1 AND NOT `+IsFinal, w.ID, outcome)
	if err != nil || !moved {
		return cmp.Or(err, record.Conflict("%s has ended for good; start another Worker", w.ID))
	}
	if outcome == "" {
		if err := recheckClone(tx, w.ID); err != nil {
			return err
		}
	}
	return Announce(tx, w)
}

// retire takes its Threads from a Worker that cannot resume, and keeps it from running.
func retire(tx *store.Tx, id string) error {
	threads, err := followed(tx, id)
	if err != nil {
		return err
	}
	if err := store.ForEach(threads, func(thread string) error { return store.ReleaseThread(tx, thread, id) }); err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM deliveries WHERE worker_id = $1`, id); err != nil {
		return err
	}
	return mailbox.Disable(tx, id, "")
}

// resumeForUnread sets a Worker back to work, with all that it has not read, if
// something came during its report that it may have been waiting for.
func resumeForUnread(tx *store.Tx, w record.Worker, unread []mailbox.Entry) (bool, error) {
	for _, e := range unread {
		if resumes, err := resumesIt(tx, w, e.Trigger); err != nil {
			return false, err
		} else if resumes {
			again := func(e mailbox.Entry) error { return mailbox.Deliver(tx, w.ID, e.Trigger, true, e.Note) }
			return true, errors.Join(setOutcome(tx, w, ""), store.ForEach(unread, again))
		}
	}
	return false, nil
}

func resumesIt(tx *store.Tx, w record.Worker, t record.Trigger) (bool, error) {
	switch mustAct := t.Kind == KindApproval && t.Gate == record.Wake; {
	case !isOwn(w, t) || t.Kind == record.KindNotice:
		return false, nil
	case t.Kind == record.KindTask:
		return true, tx.Exec(`UPDATE workers SET owes = TRUE WHERE id = $1`, w.ID)
	case t.Kind == KindReminder:
		return true, nil // its round was counted when it came
	case w.State == record.WorkerDone && !mustAct:
		return false, nil
	}
	if stopped, err := jobs.WasStopped(tx, t.ID); stopped || err != nil {
		return false, err
	}
	tooMany, err := countRound(tx, t)
	return !tooMany, err
}

// isOwn reports whether a Trigger is news of a Worker's own doings, and so nobody else's.
func isOwn(w record.Worker, t record.Trigger) bool {
	return t.Source == outbox.Source || t.Kind == KindReminder && t.Author == w.ID
}

// passOn deals with a Trigger that a Worker ended without reading. Its own wait until
// it resumes. Others go to the Router, but for the one that started it, or a stop
// would only lead to another start.
func passOn(tx *store.Tx, w record.Worker, t record.Trigger) error {
	switch {
	case t.ID == w.Origin:
		return nil
	case isOwn(w, t):
		return mailbox.Deliver(tx, w.ID, t, false, "")
	}
	return mailbox.ToRouter(tx, t, true, fmt.Sprintf("This was for %s, which ended (%s) before reading it.", w.ID, w.State))
}
