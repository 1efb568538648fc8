// Package prune removes rows that would otherwise grow for ever, and never a record with an ID.
// It also compresses bodies and logs, and shrinks old ones to their digest.
package prune

import (
	"context"
	"log/slog"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/sleep"
)

// A Pruner is a table's owner deleting up to so many rows. It reports whether there were any.
type Pruner func(tx *store.Tx, limit int) (bool, error)

const (
	// batch keeps each write short, as all others wait for it.
	batch = 1000
	// yield is how many times as long as a batch took the write lock is left to others.
	yield = 4
)

// Hourly calls [All] now and every hour, until ctx ends.
func Hourly(ctx context.Context, db *store.DB, pruners ...Pruner) {
	for ok := true; ok; ok = sleep.For(ctx, time.Hour) {
		if err := All(ctx, db, pruners...); err != nil && ctx.Err() == nil {
			slog.Warn("old rows could not be deleted; trying again in an hour", "error", err)
		}
	}
}

// All runs each pruner until it finds no more. Any number of hubs may do so at once.
func All(ctx context.Context, db *store.DB, pruners ...Pruner) error {
	return store.ForEach(pruners, func(prune Pruner) error {
		for {
			began := time.Now()
			if found, err := store.Write(ctx, db, func(tx *store.Tx) (bool, error) { return prune(tx, batch) }); err != nil || !found {
				return err
			}
			sleep.For(ctx, time.Since(began)*yield)
		}
	})
}
