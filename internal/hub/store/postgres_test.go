package store_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/redact"
)

func twoHubs(t *testing.T) (a, b *store.DB, location string) {
	t.Parallel()
	location = storetest.Postgres(t)
	return storetest.OpenAt(t, location), storetest.OpenAt(t, location), location
}

func TestHubsTakeTurnsToWrite(t *testing.T) {
	a, b, _ := twoHubs(t)
	var writers sync.WaitGroup
	for i := range 100 {
		writers.Go(func() {
			if err := []*store.DB{a, b}[i%2].Write(t.Context(), announce); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if last, err := store.LastEvent(a.Read(t.Context())); last != 100 {
		t.Errorf("the last event is %d (%v)", last, err)
	}
}

func TestHintsReachOtherHubs(t *testing.T) {
	a, b, _ := twoHubs(t)
	// The first may come from the listener's start, which hints everything.
	for range 2 {
		changed := b.Changed(store.EventsTopic)
		storetest.Write(t, a, announce)
		<-changed
	}
}

func TestALostConnectionIsAnOutageAndIsMended(t *testing.T) {
	a, b, _ := twoHubs(t)
	const hangUp = `SELECT pg_terminate_backend(pg_backend_pid())`
	if err := a.Write(t.Context(), func(tx *store.Tx) error { return errors.Join(save("lost")(tx), tx.Exec(hangUp)) }); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("the write gave %v", err)
	}
	if _, err := store.Value[bool](a.Read(t.Context()), hangUp); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("the read gave %v", err)
	}
	writer, err := store.Write(t.Context(), a, func(tx *store.Tx) (int, error) { return store.Value[int](tx, `SELECT pg_backend_pid()`) })
	if err == nil {
		err = b.Exec(t.Context(), `SELECT pg_terminate_backend($1, 60000)`, writer)
	}
	if err != nil {
		t.Fatal(err)
	}
	storetest.Write(t, a, save("kept"))
	wantKeys(t, a.Read(t.Context()), "kept")
}

func TestAnIgnoredErrorFailsOnlyItsOwnWrite(t *testing.T) {
	a, _, _ := twoHubs(t)
	err := a.Write(t.Context(), func(tx *store.Tx) error {
		_ = tx.Exec(`SELECT 1 / 0`)
		return nil
	})
	if err == nil || errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestAHubFrozenBetweenStatementsLosesTheLock(t *testing.T) {
	a, b, _ := twoHubs(t)
	frozen, thaw, result := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		result <- a.Write(t.Context(), func(tx *store.Tx) error {
			defer func() { close(frozen); <-thaw }()
			return save("frozen")(tx)
		})
	}()
	<-frozen
	storetest.Write(t, b, save("other"))
	close(thaw)
	if err := <-result; !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("the frozen write gave %v", err)
	}
	wantKeys(t, a.Read(t.Context()), "other")
}

func TestAHubFrozenInAStatementLosesTheLock(t *testing.T) {
	a, _, location := twoHubs(t)
	conn, err := pgx.Connect(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), `BEGIN; SELECT pg_advisory_xact_lock(28536143396237172)`); err != nil {
		t.Fatal(err)
	}
	// The answer is never read, so the server is stuck sending it.
	conn.PgConn().Frontend().Send(&pgproto3.Query{String: `SELECT repeat('x', 100000) FROM generate_series(1, 10000)`})
	if err := conn.PgConn().Frontend().Flush(); err != nil {
		t.Fatal(err)
	}
	storetest.Write(t, a, save("other"))
}

func TestOneHubLeadsAndHandsOver(t *testing.T) {
	a, b, _ := twoHubs(t)
	var leaders atomic.Int32
	var hubs sync.WaitGroup
	leading := make(chan context.CancelFunc)
	for _, db := range []*store.DB{a, b} {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		hubs.Go(func() {
			db.Lead(ctx, "poll", func(ctx context.Context) {
				if leaders.Add(1) > 1 {
					t.Error("two hubs lead")
				}
				leading <- stop
				<-ctx.Done()
				leaders.Add(-1)
			})
		})
	}
	(<-leading)()
	(<-leading)()
	hubs.Wait()
}

func TestAHolderGivesUpBeforeItsLeaseCanRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := store.Keep(t.Context(), func(context.Context) (bool, error) { return false, store.ErrUnavailable })
		defer cancel()
		<-ctx.Done()
		if held := time.Since(start); held >= store.LeaseTerm || held <= 2*store.RenewEvery {
			t.Errorf("it held on for %v", held)
		}
	})
}

func TestErrorsKeepThePasswordOut(t *testing.T) {
	for _, location := range []string{"postgres://sam:opensesame@127.0.0.1:port/x", "postgres://sam:opensesame@/x?host=" + t.TempDir()} {
		if _, err := store.Open(t.Context(), location, new(redact.Set)); err == nil || strings.Contains(err.Error(), "opensesame") {
			t.Errorf("got %v", err)
		}
	}
}

// BenchmarkWrites shows what the one write lock allows: a write here has ten
// statements, about as many as taking in a message.
func BenchmarkWrites(b *testing.B) {
	run := func(b *testing.B, location string, hubs, writers int) {
		var dbs []*store.DB
		for range hubs {
			dbs = append(dbs, storetest.OpenAt(b, location))
		}
		var begun atomic.Int64
		var all sync.WaitGroup
		b.ResetTimer()
		for i := range writers {
			all.Go(func() {
				for begun.Add(1) <= int64(b.N) {
					err := dbs[i%hubs].Write(b.Context(), func(tx *store.Tx) (err error) {
						for range 10 {
							err = errors.Join(err, announce(tx))
						}
						return err
					})
					if err != nil {
						b.Error(err)
					}
				}
			})
		}
		all.Wait()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
	}
	for _, writers := range []int{1, 48} {
		b.Run(fmt.Sprintf("sqlite/writers=%d", writers), func(b *testing.B) { run(b, filepath.Join(b.TempDir(), "db"), 1, writers) })
		b.Run(fmt.Sprintf("postgres/hubs=1/writers=%d", writers), func(b *testing.B) { run(b, storetest.Postgres(b), 1, writers) })
	}
	b.Run("postgres/hubs=3/writers=48", func(b *testing.B) { run(b, storetest.Postgres(b), 3, 48) })
}
