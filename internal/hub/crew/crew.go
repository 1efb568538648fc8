// Package crew keeps the record of Workers: who was started for what, which
// Threads they follow, what reaches them and how they end.
//
// The Router, intake and the API all act on Workers through it, each inside its
// own transaction. What a Worker thinks and does is package worker.
package crew

import (
	"errors"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Worker's state is read off its agent's row, so no crash can leave it stale.
const (
	state = `CASE WHEN w.outcome <> '' THEN w.outcome
			WHEN NOT a.enabled OR a.waiting_for LIKE '` + mailbox.Paused + `%' THEN 'paused'
			WHEN a.lease_until > now_ms() THEN 'running'
			WHEN (a.mid_turn OR a.wake_seq > a.read_seq) AND a.waiting_for = '' THEN 'queued'
			ELSE 'waiting' END`
	columns = `w.id, w.task, ` + state + `,
		a.problem, w.profile, w.thread_id, w.runner, w.workspace, w.branch, w.outside, w.created, w.updated, w.forgotten,
		w.origin, w.reply_channel, w.reply_to, w.private_to, w.follow_up, w.second_hand`
	tables = ` FROM workers w JOIN agents a ON a.id = w.id `
)

func scan(row store.Row) (record.Worker, error) {
	var w record.Worker
	err := row.Scan(&w.ID, &w.Task, &w.State, &w.Problem, &w.Profile, &w.ThreadID, &w.Runner, &w.Workspace, &w.Branch,
		&w.Outside, store.Time(&w.Created), store.Time(&w.Updated), &w.Forgotten,
		&w.Origin, &w.ReplyTo.Channel, &w.ReplyTo.To, &w.PrivateTo, &w.FollowUp, &w.SecondHand)
	return w, err
}

// Get returns a Worker, whoever may see it, without what [Detail] adds.
func Get(r store.Reader, id string) (record.Worker, error) {
	w, err := store.One(r, scan, `SELECT `+columns+tables+`WHERE w.id = $1`, id)
	return w, store.Found(id, err)
}

// Detail fills in a Worker's Threads, jobs and report.
func Detail(r store.Reader, w record.Worker) (_ record.Worker, err error) {
	if w.Threads, err = store.Column[string](r, `SELECT thread_id FROM follows WHERE worker_id = $1 ORDER BY created`, w.ID); err != nil {
		return w, err
	}
	if w.Jobs, err = store.Column[string](r, `SELECT id FROM jobs WHERE worker_id = $1 ORDER BY seq`, w.ID); err != nil {
		return w, err
	}
	report, err := store.One(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+`
		FROM workers w JOIN triggers t ON t.id = w.report WHERE w.id = $1`, w.ID)
	if errors.Is(err, store.ErrNoRows) {
		return w, nil
	} else if err != nil {
		return w, err
	}
	w.Report = &record.Report{ID: report.ID}
	if w.Report.Text, err = store.Text(r, report); err != nil {
		return w, err
	}
	w.Report.Cites, err = store.Linked(r, report.ID, store.Cites)
	return w, err
}

// List returns a page of the Workers that a viewer may see, oldest first: all of
// them, or those in one state.
func List(r store.Reader, viewer store.Viewer, only record.WorkerState, span store.Span) (record.Page[record.Worker], error) {
	page, err := store.Paged(r, span, scan, `SELECT w.seq, `+columns+tables+`
		WHERE w.seq > $1 AND w.private_to IN ('', $3) AND $4 IN ('', `+state+`) ORDER BY w.seq LIMIT $2`, viewer, only)
	for i := 0; i < len(page.Items) && err == nil; i++ {
		page.Items[i], err = Detail(r, page.Items[i])
	}
	return page, err
}

// Live returns the newest Workers that have yet to report.
func Live(r store.Reader, viewer store.Viewer, limit int) ([]record.Worker, error) {
	return store.All(r, scan, `SELECT `+columns+tables+`
		WHERE w.outcome = '' AND w.private_to IN ('', $1) ORDER BY w.seq DESC LIMIT $2`, viewer, limit)
}

// Ended returns the newest Workers that have reported or been stopped.
func Ended(r store.Reader, viewer store.Viewer, limit int) ([]record.Worker, error) {
	return store.All(r, scan, `SELECT `+columns+tables+`
		WHERE w.outcome <> '' AND w.private_to IN ('', $1) ORDER BY w.seq DESC LIMIT $2`, viewer, limit)
}

func announce(tx *store.Tx, w record.Worker) error {
	return store.Announce(tx, w.ID, w.ThreadID, w.PrivateTo)
}
