package earlier

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"earshot/internal/digest"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	// historySetting has the last ID that was read. Those of Triggers sort before those of Workers.
	historySetting, historyRead = "earlier:history", "read"
	historyPage                 = 200
)

// ReadHistory finds the tests in what was stored before they were recorded. It goes through a
// store once, resting for as long as it works, and goes on after a restart from where it was.
func ReadHistory(ctx context.Context, db *store.DB) {
	for rest := time.Duration(0); sleep.For(ctx, rest); {
		began := time.Now()
		more, err := readSome(ctx, db)
		switch rest = time.Since(began); {
		case err != nil && ctx.Err() == nil:
			slog.Warn("reading earlier test failures failed; trying again", "error", err)
			rest = time.Minute
		case !more:
			return
		}
	}
}

func readSome(ctx context.Context, db *store.DB) (more bool, err error) {
	r := db.Read(ctx)
	after, err := store.Setting(r, historySetting)
	if err != nil || after == historyRead {
		return false, err
	}
	read := readTrigger
	ids, err := store.Column[string](r, `SELECT id FROM triggers WHERE id > $1 ORDER BY id LIMIT $2`, after, historyPage)
	if err == nil && len(ids) == 0 {
		read = readWorker
		ids, err = store.Column[string](r, `SELECT id FROM workers WHERE id > $1 ORDER BY id LIMIT $2`, after, historyPage)
	}
	if err != nil {
		return false, err
	}
	after = historyRead
	for _, after = range ids {
		if err := read(ctx, db, after); err != nil && !record.Refused(err) {
			return false, err
		}
	}
	return len(ids) > 0, db.Write(ctx, func(tx *store.Tx) error { return store.SaveSetting(tx, historySetting, after) })
}

func readTrigger(ctx context.Context, db *store.DB, id string) error {
	t, err := store.Trigger(db.Read(ctx), id)
	if err != nil {
		return err
	}
	tests, err := failedInStored(db.Read(ctx), t)
	if err != nil || len(tests) == 0 {
		return err
	}
	return db.Write(ctx, func(tx *store.Tx) error {
		// It may have been forgotten or scrubbed meanwhile.
		if now, err := store.Trigger(tx, id); err != nil || now != t {
			return err
		}
		return AddFailures(tx, t, tests)
	})
}

func failedInStored(r store.Reader, t record.Trigger) ([]digest.Test, error) {
	if t.Forgotten || !canReport(t.Kind, false) {
		return nil, nil
	}
	thread, err := store.Thread(r, t.ThreadID)
	if err != nil || !canReport(t.Kind, thread.Repo != "") {
		return nil, err
	}
	body, err := store.Body(r, t)
	return FailedIn(t.Kind, thread.Repo != "", t.Text, body), err
}

func readWorker(ctx context.Context, db *store.DB, id string) error {
	started, err := tackled(db.Read(ctx), id)
	if err != nil {
		return err
	}
	if _, met, err := reported(db.Read(ctx), id); err != nil || len(started)+len(met) == 0 {
		return err
	}
	return db.Write(ctx, func(tx *store.Tx) error { return errors.Join(addTackled(tx, id), AddReported(tx, id)) })
}
