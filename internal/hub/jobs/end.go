package jobs

import (
	"fmt"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// StopWithin asks for the unfinished jobs of a Worker or a Thread, or for one job, to be stopped, and returns them.
func StopWithin(tx *store.Tx, id string) ([]string, error) {
	// Newest first, so that dependants are cancelled and not failed.
	live, err := store.Column[string](tx, `SELECT id FROM jobs WHERE ended IS NULL AND $1 IN (id, worker_id, thread_id) ORDER BY seq DESC`, id)
	if err != nil {
		return nil, err
	}
	return live, stopAll(tx, live)
}

// StopServices asks for a Worker's services to be stopped.
func StopServices(tx *store.Tx, workerID string) error {
	services, err := store.Column[string](tx, `SELECT j.id FROM jobs j WHERE j.worker_id = $1 AND `+IsServing, workerID)
	if err != nil {
		return err
	}
	return stopAll(tx, services)
}

func stopAll(tx *store.Tx, ids []string) error {
	return store.ForEach(ids, func(id string) error {
		_, _, err := Stop(tx, id)
		return err
	})
}

// Abandon ends the unfinished jobs of a runner that will not come back.
func Abandon(tx *store.Tx, runner string) error {
	ids, err := store.Column[string](tx, `SELECT id FROM jobs WHERE ended IS NULL AND runner = $1 ORDER BY seq DESC`, runner)
	if err != nil {
		return err
	}
	return store.ForEach(ids, func(id string) error {
		return end(tx, failure(id, record.ReasonInterrupted, "interrupted: its runner is gone for good, and it is not run again"))
	})
}

// WasStopped reports whether a Trigger is the end of a job that was asked to stop.
func WasStopped(r store.Reader, triggerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM links l JOIN jobs j ON j.id = l.to_id WHERE l.from_id = $1 AND l.relation = $2 AND j.stopping`,
		triggerID, store.Ends)
}

// afterEnd tells all who wait for a job that has ended.
func afterEnd(tx *store.Tx, id string, quick bool, callbackURL string) error {
	job, err := Get(tx, id)
	if err != nil {
		return err
	}
	if err := Announce(tx, id); err != nil {
		return err
	}
	rested := false
	if job.Awaited {
		if rested, err = mailbox.Rouse(tx, job.WorkerID); err != nil {
			return err
		}
	}
	// A Thread has no use for a line on every command that ends at once.
	if !job.Awaited || !quick || rested {
		if err := tellOfEnd(tx, job); err != nil {
			return err
		}
	}
	if callbackURL != "" {
		if err := queueCallback(tx, job, callbackURL); err != nil {
			return err
		}
	}
	if job.Status != record.JobFailed {
		return nil
	}
	dependants, err := store.LinkedTo(tx, id, store.DependsOn)
	if err != nil {
		return err
	}
	return store.ForEach(dependants, func(dependant string) error { return end(tx, dependencyFailed(dependant, id)) })
}

func failure(id string, reason record.JobReason, summary string) link.JobState {
	return link.JobState{ID: id, Status: record.JobFailed, Reason: reason, ExitCode: -1, Summary: summary}
}

func cancelledUnstarted(id string) link.JobState {
	return failure(id, record.ReasonCancelled, "cancelled before it started")
}

func dependencyFailed(id, dependency string) link.JobState {
	return failure(id, record.ReasonDependencyFailed, "not run, because "+dependency+" failed")
}

func kindOfEnd(job record.Job) record.Kind {
	switch {
	case job.Status == record.JobDone:
		return record.KindJobDone
	case job.Reason == record.ReasonTimedOut:
		return record.KindJobTimedOut
	}
	return record.KindJobFailed
}

// Line is a job on one line: its ID, its status and its summary or progress.
func Line(job record.Job) string {
	status := string(job.Status)
	if job.Reason == record.ReasonExit && job.ExitCode != nil {
		status += fmt.Sprintf(" (exit %d)", *job.ExitCode)
	} else if job.Reason != "" {
		status += " (" + string(job.Reason) + ")"
	}
	if job.Progress == "" {
		return job.ID + " " + status
	}
	return job.ID + " " + status + ": " + job.Progress
}

func tellOfEnd(tx *store.Tx, job record.Job) (err error) {
	t := record.Trigger{Kind: kindOfEnd(job), Summary: record.Line(Line(job), record.MaxSummary), Text: Line(job), SecondHand: job.Outside}
	if job.Awaited {
		t, err = appendNews(tx, job, t, record.StoreOnly, "a call of its Worker answers with it")
	} else {
		t, err = tell(tx, job, "a Worker's job ended", t)
	}
	if err != nil {
		return err
	}
	return store.AddLinks(tx, t.ID, store.Ends, job.ID)
}

func appendNews(tx *store.Tx, job record.Job, t record.Trigger, gate record.Gate, why string) (record.Trigger, error) {
	t.ThreadID, t.Source, t.Author, t.Gate, t.GateReason = job.ThreadID, outbox.Source, outbox.Source, gate, why
	return store.AppendTrigger(tx, t, nil)
}

// tell stores news of a job, and wakes its Worker if that is at work.
func tell(tx *store.Tx, job record.Job, why string, t record.Trigger) (record.Trigger, error) {
	// Package crew stops a Worker's jobs, so it cannot be asked from here.
	wake, err := store.Exists(tx, `SELECT 1 FROM workers WHERE id = $1 AND outcome = ''`, job.WorkerID)
	if err != nil {
		return t, err
	}
	gate := record.Wake
	if !wake {
		gate, why = record.StoreOnly, "no Worker waits for this job"
	}
	if t, err = appendNews(tx, job, t, gate, why); err != nil || job.WorkerID == "" {
		return t, err
	}
	return t, mailbox.Deliver(tx, job.WorkerID, t, wake, "")
}
