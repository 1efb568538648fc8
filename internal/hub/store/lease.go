package store

import (
	"context"
	"crypto/rand"
	"time"

	"earshot/internal/sleep"
)

// A holder renews its lease every RenewEvery. Another may take over LeaseTerm
// after the last renewal, by the database's clock.
const (
	LeaseTerm  = 8 * time.Second
	RenewEvery = 2 * time.Second
)

// Lead runs work in one hub at a time, until ctx ends. Its context ends when
// this hub loses the lead, and it is run again when the lead comes back.
func (db *DB) Lead(ctx context.Context, name string, work func(context.Context)) {
	if !db.Shared() {
		work(ctx)
		return
	}
	holder := rand.Text()
	renew := func(ctx context.Context) (bool, error) {
		return Write(ctx, db, func(tx *Tx) (bool, error) {
			return tx.Changed(`INSERT INTO leases (name, holder, lease_until) VALUES ($1, $2, now_ms() + $3)
				ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, lease_until = excluded.lease_until
				WHERE leases.holder = excluded.holder OR leases.lease_until < now_ms()`, name, holder, LeaseTerm.Milliseconds())
		})
	}
	for ok := true; ok; ok = sleep.For(ctx, RenewEvery) {
		// Looking first spares the write lock.
		taken, err := Exists(db.Read(ctx), `SELECT 1 FROM leases WHERE name = $1 AND holder <> $2 AND lease_until >= now_ms()`, name, holder)
		if taken || err != nil {
			continue
		}
		if won, err := renew(ctx); won && err == nil {
			leading, resign := Keep(ctx, renew)
			work(leading)
			resign()
			// Should this fail, the lease runs out by itself.
			_ = db.Exec(context.WithoutCancel(ctx), `DELETE FROM leases WHERE name = $1 AND holder = $2`, name, holder)
		}
	}
}

// Keep renews a lease that was just taken. The context that it returns ends
// when renew reports the lease lost, or just before it could run out.
func Keep(ctx context.Context, renew func(context.Context) (bool, error)) (context.Context, context.CancelFunc) {
	const safe = LeaseTerm - time.Second
	ctx, cancel := context.WithCancel(ctx)
	expiry := time.AfterFunc(safe, cancel)
	go func() {
		defer expiry.Stop()
		for sleep.For(ctx, RenewEvery) {
			asked := time.Now()
			if held, err := renew(ctx); held && err == nil {
				expiry.Reset(safe - time.Since(asked))
			} else if err == nil {
				cancel()
			}
		}
	}()
	return ctx, cancel
}
