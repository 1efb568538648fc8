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

// MarksUntold returns the marked Workers of a runner that does not know of that yet.
func MarksUntold(r store.Reader, runner string) ([]string, error) {
	return store.Column[string](r, `SELECT id FROM workers WHERE outside AND NOT outside_told AND runner = $1`, runner)
}

// Session tells a connected runner which of its Workers have been marked, and which have ended.
func Session(db *store.DB) runners.Session {
	return runners.Session{Topic: "crew", Run: func(ctx context.Context, info link.Info, runner link.Runner) {
		db.Work(ctx, store.EventsTopic, func(ctx context.Context) (time.Duration, error) {
			return store.SlowPoll, errors.Join(tellOfMarks(ctx, db, info.Name, runner), tellOfEnds(ctx, db, info.Name, runner))
		})
	}}
}

func tellOfMarks(ctx context.Context, db *store.DB, name string, runner link.Approvals) error {
	ids, err := MarksUntold(db.Read(ctx), name)
	if err != nil {
		return err
	}
	return store.ForEach(ids, func(id string) error {
		if err := runner.MarkOutside(ctx, id); err != nil {
			return err
		}
		return db.Exec(ctx, `UPDATE workers SET outside_told = TRUE WHERE id = $1`, id)
	})
}

// tellOfEnds reads one Worker at a time, so that none has resumed since it was
// read. A blocked one keeps its placeholders, as its jobs go on.
func tellOfEnds(ctx context.Context, db *store.DB, name string, runner link.Approvals) error {
	for {
		var id string
		var ended int64
		err := store.Scan(db.Read(ctx), []any{&id, &ended},
			`SELECT id, updated FROM workers w WHERE `+isOver+` AND end_told <> updated AND runner = $1 LIMIT 1`, name)
		if err != nil || id == "" {
			return err
		}
		if err := runner.Retire(ctx, id); err != nil {
			return err
		}
		if err := db.Exec(ctx, `UPDATE workers SET end_told = $2 WHERE id = $1`, id, ended); err != nil {
			return err
		}
	}
}
