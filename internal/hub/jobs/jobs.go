// Package jobs keeps the asynchronous contract: start, status, output, stop.
//
// [Start] only stores a job. A [Dispatcher] hands it to its runner, copies its
// output and commits its end together with the Trigger that announces it. HTTP,
// the Worker's tools and MCP all go through the same functions. A job's states
// and all moves between them are in state.go.
package jobs

import (
	"cmp"

	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Topic is hinted when a dispatcher has something to do.
const Topic store.Topic = "jobs"

var columns = `j.id, j.status, j.progress, j.summary, j.exit_code, j.reason, j.command, j.worker_id, j.thread_id,
	j.runner, j.stopping, j.output_size, j.created, j.started, j.ended, j.forgotten, j.excerpt, j.service, j.awaited, j.shrunk,
	j.outside OR EXISTS (SELECT 1 FROM workers w WHERE w.id = j.worker_id AND w.outside), ` + stranded

// stranded holds for a job j that waits for a runner which is away.
var stranded = IsLive + ` AND NOT j.forgotten AND ` + runners.IsAway("j.runner")

func scan(row store.Row) (record.Job, error) {
	var j record.Job
	var away bool
	err := row.Scan(&j.ID, &j.Status, &j.Progress, &j.Summary, &j.ExitCode, &j.Reason, &j.Command, &j.WorkerID, &j.ThreadID,
		&j.Runner, &j.Stopping, &j.Output, store.Time(&j.Created), store.MaybeTime(&j.Started), store.MaybeTime(&j.Ended),
		&j.Forgotten, &j.Excerpt, &j.Service, &j.Awaited, store.MaybeTime(&j.Shrunk), &j.Outside, &away)
	if away {
		j.Progress = record.Line(runners.Awaited(j.Runner)+"; before that: "+cmp.Or(j.Progress, "running"), record.MaxSummary)
	}
	return j, err
}

// Get returns a job, whoever may see it.
func Get(r store.Reader, id string) (record.Job, error) {
	job, err := store.One(r, scan, `SELECT `+columns+` FROM jobs j WHERE j.id = $1`, id)
	return job, store.Found(id, err)
}

// List returns a page of the jobs that a viewer may see, oldest first.
func List(r store.Reader, viewer store.Viewer, span store.Span) (record.Page[record.Job], error) {
	return store.Paged(r, span, scan, `SELECT j.seq, `+columns+` FROM jobs j
		WHERE j.seq > $1 AND j.private_to IN ('', $3) ORDER BY j.seq LIMIT $2`, viewer)
}

// Recent is [List] for the jobs that have not ended and the newest few of all.
func Recent(r store.Reader, viewer store.Viewer, newest int, span store.Span) (record.Page[record.Job], error) {
	return store.Paged(r, span, scan, `SELECT j.seq, `+columns+` FROM jobs j WHERE j.seq > $1 AND j.private_to IN ('', $3)
		AND j.seq IN (SELECT seq FROM jobs WHERE ended IS NULL UNION ALL
			SELECT seq FROM (SELECT seq FROM jobs WHERE private_to IN ('', $3) ORDER BY seq DESC LIMIT $4) AS newest)
		ORDER BY j.seq LIMIT $2`, viewer, newest)
}

// Live returns the oldest jobs that have not ended.
func Live(r store.Reader, viewer store.Viewer) ([]record.Job, error) {
	return store.All(r, scan, `SELECT `+columns+` FROM jobs j
		WHERE j.ended IS NULL AND j.private_to IN ('', $1) ORDER BY j.seq LIMIT $2`, viewer, store.MaxLimit)
}

// LiveOf returns a Worker's jobs that have not ended.
func LiveOf(r store.Reader, workerID string) ([]record.Job, error) {
	return store.All(r, scan, `SELECT `+columns+` FROM jobs j WHERE j.worker_id = $1 AND j.ended IS NULL ORDER BY j.seq`, workerID)
}

// Of returns the IDs of all jobs of a Worker, oldest first.
func Of(r store.Reader, workerID string) ([]string, error) {
	return store.Column[string](r, `SELECT id FROM jobs WHERE worker_id = $1 ORDER BY seq`, workerID)
}

// Stranded returns the jobs that wait for a runner which is away.
func Stranded(r store.Reader) ([]string, error) {
	return store.Column[string](r, `SELECT j.id FROM jobs j WHERE `+stranded)
}

// Interrupted counts a Worker's jobs that a crash has cut short within an hour.
func Interrupted(r store.Reader, workerID string) (int, error) {
	return store.Value[int](r, `SELECT COUNT(*) FROM jobs WHERE worker_id = $1 AND reason = $2 AND ended > now_ms() - 3600000`,
		workerID, record.ReasonInterrupted)
}

// Announce tells followers of the event stream that a job has changed.
func Announce(tx *store.Tx, id string) error {
	var threadID, privateTo string
	if err := store.Scan(tx, []any{&threadID, &privateTo}, `SELECT thread_id, private_to FROM jobs WHERE id = $1`, id); err != nil {
		return err
	}
	return store.Announce(tx, id, threadID, privateTo)
}
