package prune

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/sleep"
)

// tidyEvery is how soon an ended job's output is joined, and a new keep_bodies is noticed.
const tidyEvery = 5 * time.Second

// Tidy keeps bodies and logs small, in one hub at a time, until ctx ends. It
// compresses what is not yet, and every hour calls [Shrink].
func Tidy(ctx context.Context, db *store.DB, keep func() time.Duration, spared ...string) {
	db.Lead(ctx, "tidy", func(ctx context.Context) {
		var kept time.Duration
		var due time.Time
		for wait := time.Duration(0); sleep.For(ctx, wait); {
			wait = tidyEvery
			err := Compress(ctx, db)
			if now := keep(); now != kept || time.Now().After(due) {
				kept, due = now, time.Now().Add(time.Hour)
				err = errors.Join(err, Shrink(ctx, db, keep, spared...), db.GiveBack(ctx))
			}
			if err != nil && ctx.Err() == nil {
				slog.Warn("bodies and logs could not be made smaller; trying again later", "error", err)
				wait = time.Minute
			}
		}
	})
}

// Compress compresses all that an earlier release stored, and the output of ended jobs.
// Each write stands alone, so it may be cut short, and any number of hubs may run it at once.
func Compress(ctx context.Context, db *store.DB) (err error) {
	joiner := jobs.OutputJoiner{DB: db}
	for _, step := range []func() (bool, error){
		func() (bool, error) { return store.PackContents(ctx, db) },
		func() (bool, error) { return attach.PackText(ctx, db) },
		func() (bool, error) { return joiner.Step(ctx) },
	} {
		err = errors.Join(err, repeat(ctx, db, step))
	}
	return err
}

// repeat runs a step until it finds no more to do.
func repeat(ctx context.Context, db *store.DB, step func() (more bool, err error)) error {
	for more := true; more; {
		if err := politely(ctx, db, func() (err error) { more, err = step(); return err }); err != nil {
			return err
		}
	}
	return nil
}

// politely runs a step and then rests, for longer if events came meanwhile.
func politely(ctx context.Context, db *store.DB, step func() error) error {
	began, changed := time.Now(), db.Changed(store.EventsTopic)
	if err := step(); err != nil {
		return err
	}
	rest := time.Since(began)
	select {
	case <-changed:
		rest *= yield
	default:
	}
	sleep.For(ctx, rest)
	return ctx.Err()
}
