package jobs

import (
	"cmp"
	"fmt"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Stop asks for a job to be stopped and returns it as it stands. Asked is false
// if it had ended or been asked before.
func Stop(tx *store.Tx, id string) (job record.Job, asked bool, err error) {
	dispatched, err := store.Column[bool](tx, `UPDATE jobs SET stopping = TRUE
		WHERE id = $1 AND ended IS NULL AND NOT stopping RETURNING dispatched`, id)
	if asked = len(dispatched) > 0; asked && err == nil {
		tx.Hint(Topic)
		if dispatched[0] {
			err = announce(tx, id)
		} else {
			err = end(tx, cancelledUnstarted(id))
		}
	}
	if err != nil {
		return job, false, err
	}
	job, err = Get(tx, id)
	return job, asked, err
}

// StopAll asks for all of a Worker's jobs to be stopped.
func StopAll(tx *store.Tx, workerID string) error {
	live, err := LiveOf(tx, workerID)
	// Newest first, so that dependants are cancelled and not failed.
	for i := len(live) - 1; i >= 0 && err == nil; i-- {
		_, _, err = Stop(tx, live[i].ID)
	}
	return err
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

// end commits a job's final state and all that follows from it, exactly once.
func end(tx *store.Tx, state link.JobState) error {
	var awaited bool
	var callbackURL string
	ended := false
	err := store.Each(tx, func(row store.Row) error {
		ended = true
		return row.Scan(&awaited, &callbackURL)
	}, `UPDATE jobs SET status = $2, reason = $3, exit_code = $4, summary = $5, progress = $5, excerpt = $6, spec = '', ended = now_ms()
		WHERE id = $1 AND ended IS NULL RETURNING awaited, callback_url`,
		state.ID, state.Status, state.Reason, state.ExitCode,
		record.Line(tx.Redact(cmp.Or(state.Summary, string(state.Status))), record.MaxSummary),
		record.Head(tx.Redact(state.Excerpt), record.MaxExcerpt))
	if err != nil || !ended {
		return err
	}
	tx.Hint(Topic)
	if err := tidy(tx, state); err != nil {
		return err
	}
	job, err := Get(tx, state.ID)
	if err == nil {
		err = announce(tx, job.ID)
	}
	if err == nil && !awaited {
		err = tellOfEnd(tx, job)
	}
	if err == nil && callbackURL != "" {
		err = queueCallback(tx, job, callbackURL)
	}
	if err == nil && job.Status == record.JobFailed {
		err = failDependants(tx, job.ID)
	}
	return err
}

// tidy drops the callback URL, which may hold a token, and dates an end that was
// learnt of late by the runner's clock, as far as that is plausible.
func tidy(tx *store.Tx, state link.JobState) error {
	if err := tx.Exec(`UPDATE jobs SET callback_url = '' WHERE id = $1`, state.ID); err != nil || state.Ended.IsZero() {
		return err
	}
	return tx.Exec(`UPDATE jobs SET ended = $2, started = CASE WHEN started > $2 THEN $2 ELSE started END
		WHERE id = $1 AND $2 BETWEEN created AND ended`, state.ID, state.Ended.UnixMilli())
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

func tellOfEnd(tx *store.Tx, job record.Job) error {
	t, err := tell(tx, job, "a Worker's job ended", record.Trigger{
		Kind: kindOfEnd(job), Summary: record.Line(Line(job), record.MaxSummary), Text: Line(job), SecondHand: job.Outside,
	})
	if err != nil {
		return err
	}
	return store.AddLinks(tx, t.ID, store.Ends, job.ID)
}

// tell stores news of a job, and wakes its Worker if that is at work.
func tell(tx *store.Tx, job record.Job, why string, t record.Trigger) (record.Trigger, error) {
	t.ThreadID, t.Source, t.Author = job.ThreadID, outbox.Source, outbox.Source
	t.Gate, t.GateReason = record.StoreOnly, "no Worker waits for this job"
	wake, err := store.Exists(tx, `SELECT 1 FROM workers WHERE id = $1 AND outcome = ''`, job.WorkerID)
	if err != nil {
		return t, err
	}
	if wake {
		t.Gate, t.GateReason = record.Wake, why
	}
	if t, err = store.AppendTrigger(tx, t, nil); err != nil || job.WorkerID == "" {
		return t, err
	}
	return t, mailbox.Deliver(tx, job.WorkerID, t, wake, "")
}

func failDependants(tx *store.Tx, id string) error {
	dependants, err := store.Column[string](tx, `SELECT from_id FROM links WHERE to_id = $1 AND relation = $2`, id, store.DependsOn)
	for i := 0; i < len(dependants) && err == nil; i++ {
		err = end(tx, dependencyFailed(dependants[i], id))
	}
	return err
}
