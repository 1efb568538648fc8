package housekeeping

import (
	"context"
	"time"

	"earshot/internal/hub/store"
)

const (
	// KeptEvents is how far back a reader of the event stream can resume.
	KeptEvents = 100_000
	// keepSent is far beyond the hour over which a Thread's replies are counted.
	keepSent = 7 * 24 * time.Hour
	// batch keeps each write short, as all others wait for it.
	batch = 1000
)

// stale selects keys of the rows that nothing needs. The newest row of a sequence
// always stays, or its numbers would be given out again.
var stale = []struct {
	table, key, condition string
	argument              int64
}{
	{"events", "seq", `seq <= (SELECT MAX(seq) FROM events) - $1 ORDER BY seq`, KeptEvents},
	{"outbox", "seq", `state = 'sent' AND created < now_ms() - $1 AND seq < (SELECT MAX(seq) FROM outbox)`, keepSent.Milliseconds()},
	{"console_passes", "hash", `expires <= now_ms() - $1`, 0},
}

// yield is how many times as long as a batch took the write lock is left to others.
const yield = 4

// KeepPruned calls [Prune] now and every hour, until ctx ends.
func KeepPruned(ctx context.Context, db *store.DB) {
	repeat(ctx, func() error { return Prune(ctx, db) })
}

// Prune deletes old rows that are no record. Any number of hubs may do so at once.
func Prune(ctx context.Context, db *store.DB) error {
	for _, s := range stale {
		some := `SELECT ` + s.key + ` FROM ` + s.table + ` WHERE ` + s.condition + ` LIMIT $2`
		for {
			began := time.Now()
			// Looking first spares the write lock.
			found, err := store.Exists(db.Read(ctx), some, s.argument, 1)
			if err == nil && found {
				err = db.Exec(ctx, `DELETE FROM `+s.table+` WHERE `+s.key+` IN (`+some+`)`, s.argument, batch)
			}
			if err != nil {
				return err
			}
			if !found {
				break
			}
			store.Sleep(ctx, time.Since(began)*yield)
		}
	}
	return nil
}
