package crew

import (
	"context"
	"errors"
	"time"

	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
)

// Mark records for good that a Worker has read outside content. An ID that is not a Worker's is passed over.
func Mark(tx *store.Tx, id string) error {
	marked, err := tx.Changed(`UPDATE workers SET outside = TRUE WHERE id = $1 AND NOT outside`, id)
	if marked {
		// The hint takes the mark to its runner at once, for the jobs that are running.
		tx.Hint(store.EventsTopic)
	}
	return err
}

// Marked reports whether an ID is that of a marked Worker.
func Marked(r store.Reader, id string) (bool, error) {
	return store.Optional[bool](r, `SELECT outside FROM workers WHERE id = $1`, id)
}

// FetchMark marks a Worker if one of its processes has read outside content by now.
// One in the background has no job whose state would say so.
func FetchMark(ctx context.Context, db *store.DB, runner link.Approvals, id string) error {
	open, err := store.Exists(db.Read(ctx), `SELECT 1 FROM workers w WHERE w.id = $1 AND NOT w.outside AND `+hasHadJob, id)
	if err != nil || !open {
		return err
	}
	if read, err := runner.HasReadOutside(ctx, id); err != nil || !read {
		return err
	}
	return db.Write(ctx, func(tx *store.Tx) error { return Mark(tx, id) })
}

// SendMark makes sure that a marked Worker's processes need approval from now on.
func SendMark(ctx context.Context, db *store.DB, runner link.Approvals, id string) error {
	untold, err := store.Exists(db.Read(ctx),
		`SELECT 1 FROM workers w WHERE w.id = $1 AND w.outside AND NOT w.outside_told AND `+hasHadJob, id)
	if err != nil || !untold {
		return err
	}
	return tellOfMark(ctx, db, runner, id)
}

const hasHadJob = `EXISTS (SELECT 1 FROM jobs j WHERE j.worker_id = w.id)`

// Session tells a connected runner which of its Workers have been marked, and which have ended.
func Session(db *store.DB) runners.Session {
	return runners.Session{Topic: "crew", Run: func(ctx context.Context, info link.Info, runner link.Runner) {
		db.Work(ctx, store.EventsTopic, func(ctx context.Context) (time.Duration, error) {
			return store.SlowPoll, errors.Join(tellOfMarks(ctx, db, info.Name, runner), tellOfEnds(ctx, db, info.Name, runner))
		})
	}}
}

func tellOfMarks(ctx context.Context, db *store.DB, name string, runner link.Approvals) error {
	ids, err := store.Column[string](db.Read(ctx), `SELECT id FROM workers WHERE outside AND NOT outside_told AND runner = $1`, name)
	if err != nil {
		return err
	}
	return store.ForEach(ids, func(id string) error { return tellOfMark(ctx, db, runner, id) })
}

func tellOfMark(ctx context.Context, db *store.DB, runner link.Approvals, id string) error {
	if err := runner.MarkOutside(ctx, id); err != nil {
		return err
	}
	return db.Exec(ctx, `UPDATE workers SET outside_told = TRUE WHERE id = $1`, id)
}

// tellOfEnds tells of each Worker that is over. A blocked one keeps its placeholders and its processes.
func tellOfEnds(ctx context.Context, db *store.DB, name string, runner link.Approvals) error {
	ids, err := store.Column[string](db.Read(ctx), `SELECT id FROM workers w WHERE `+endUntold+` AND runner = $1`, name)
	if err != nil {
		return err
	}
	return store.ForEach(ids, func(id string) error { return tellOfEnd(ctx, db, runner, id) })
}

const endUntold = HasEnded + ` AND end_told <> updated`

// tellOfEnd reads the Worker afresh, in case it has resumed. While it has a job, the
// runner is told again later: a start that is on its way would make a new sandbox.
func tellOfEnd(ctx context.Context, db *store.DB, runner link.Approvals, id string) error {
	var ended int64
	var hasJob bool
	err := store.Scan(db.Read(ctx), []any{&ended, &hasJob}, `SELECT updated, `+hasLiveJob+` FROM workers w WHERE id = $1 AND `+endUntold, id)
	if err != nil || ended == 0 {
		return err
	}
	if err := runner.Retire(ctx, id); err != nil || hasJob {
		return err
	}
	if err := FetchMark(ctx, db, runner, id); err != nil {
		return err
	}
	return db.Exec(ctx, `UPDATE workers AS w SET end_told = $2 WHERE id = $1 AND updated = $2 AND `+HasEnded, id, ended)
}
