package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/datadir"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/ops/prune"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/sleep"
)

const (
	clients  = 32
	loadTime = 3 * time.Second
)

// speed is what one store gives.
type speed struct {
	start, roundTrip, toModel time.Duration
	perSecond                 float64
}

func BenchmarkSpeed(b *testing.B) {
	stored := sized(1_000_000, 20_000)
	full, empty := newSubject(b, stored), newSubject(b, 0)
	syscall.Sync()
	var bareRates []float64
	speeds := measure(b, func() { bareRates = append(bareRates, bareCommits(b)) }, empty, full)
	small, large, commits, fsync := speeds[0], speeds[1], median(bareRates), fsyncTime(b)

	b.ReportMetric(small.perSecond/commits, "intake/bare-commits")
	b.ReportMetric(float64(small.toModel)/float64(small.roundTrip), "to-model/round-trip")
	b.ReportMetric(small.perSecond/large.perSecond, "intake-slowdown")
	b.ReportMetric(float64(large.toModel)/float64(small.toModel), "to-model-slowdown")
	b.ReportMetric(float64(large.start)/float64(small.start), "start-slowdown")
	b.Logf("fsync %v; %.0f bare commits a second\nempty: %s\n%d stored: %s", fsync, commits, small, stored, large)
}

func (s speed) String() string {
	return fmt.Sprintf("start %v, round trip %v, to the model %v, %.0f Triggers a second", s.start, s.roundTrip, s.toModel, s.perSecond)
}

// A subject is an Earshot whose model answers at once, until it is made slow.
type subject struct {
	*rig.World
	arrivals chan time.Time
	answered <-chan struct{}
	slow     atomic.Bool

	starts, roundTrips, toModel []time.Duration
	rates                       []float64
}

func newSubject(b *testing.B, triggers int) *subject {
	s := &subject{arrivals: make(chan time.Time, 1000)}
	p := newProvider(b, nil, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if s.slow.Load() {
			sleep.For(ctx, baseLatency)
		}
		return answering(ctx, req)
	})
	p.arrived = func() { s.arrivals <- time.Now() }
	s.World = p.world(b, rig.Options{})
	if err := errors.Join(os.MkdirAll(s.Data, 0o700), seed(b.Context(), datadir.Dir(s.Data), triggers)); err != nil {
		b.Fatal(err)
	}
	return s
}

// measure takes turns between the subjects and the bare loop, so that all meet the same noise.
func measure(b *testing.B, bareLoop func(), subjects ...*subject) []speed {
	d := newDay(4)
	inTurns := func(rounds int, round func(*subject)) {
		for range rounds {
			for _, s := range subjects {
				round(s)
			}
		}
	}
	inTurns(9, func(s *subject) { s.restart() })
	inTurns(1, func(s *subject) { s.answered = replies(b, s.World) })
	inTurns(300, func(s *subject) { s.ask(d) })
	inTurns(1, func(s *subject) {
		s.Process.Kill()
		s.slow.Store(true)
	})
	for range 7 {
		inTurns(1, func(s *subject) {
			s.Up()
			s.rates = append(s.rates, s.flood(b, d))
			s.Process.Kill()
		})
		bareLoop()
	}
	var speeds []speed
	for _, s := range subjects {
		speeds = append(speeds, speed{median(s.starts), median(s.roundTrips), median(s.toModel), median(s.rates)})
	}
	return speeds
}

func (s *subject) restart() {
	if s.Process != nil {
		s.Process.End(syscall.SIGTERM)
	}
	began := time.Now()
	s.Up()
	s.Expect(http.StatusOK, http.MethodGet, "/readyz", nil)
	s.starts = append(s.starts, time.Since(began))
}

func (s *subject) ask(d *day) {
	began := time.Now()
	s.Send("chat", d.sentence(8, 50))
	s.roundTrips = append(s.roundTrips, time.Since(began))
	s.toModel = append(s.toModel, (<-s.arrivals).Sub(began))
	<-s.answered
	// The Router's turn ends just after its reply.
	time.Sleep(10 * time.Millisecond)
}

// flood returns how many 1 kB Triggers a second are acknowledged.
func (s *subject) flood(b *testing.B, d *day) float64 {
	var acknowledged atomic.Int64
	var senders sync.WaitGroup
	began := time.Now()
	for i := range clients {
		body, _ := json.Marshal(rig.Args{"thread": fmt.Sprint("load-", i), "text": d.sentence(250, 251)[:1000]})
		senders.Go(func() {
			for time.Since(began) < loadTime {
				if answer, err := s.Try(http.MethodPost, "/triggers", body); err != nil || answer.Status != http.StatusAccepted {
					b.Errorf("%v %s", err, answer.Body)
					return
				}
				acknowledged.Add(1)
			}
		})
	}
	senders.Wait()
	return float64(acknowledged.Load()) / time.Since(began).Seconds()
}

// seed stores messages as a long life would leave them: decided, indexed and pruned.
func seed(ctx context.Context, dir datadir.Dir, count int) error {
	const perThread, perWrite = 100, 5000
	db, err := store.Open(ctx, dir.Path(datadir.Database), new(redact.Set))
	if err != nil {
		return err
	}
	defer db.Close()
	d := newDay(5)
	for done := 0; done < count && err == nil; done += perWrite {
		err = db.Write(ctx, func(tx *store.Tx) (err error) {
			for i := done; i < done+perWrite && err == nil; i += perThread {
				err = seedThread(tx, d, fmt.Sprint("old-", i), perThread)
			}
			return errors.Join(err, tx.Exec(`UPDATE mailbox SET pending = FALSE WHERE pending`), tx.Exec(`UPDATE agents SET read_seq = last_seq`))
		})
	}
	return errors.Join(err, (&search.Index{DB: db}).CatchUp(ctx), prune.All(ctx, db, store.PruneEvents))
}

func seedThread(tx *store.Tx, d *day, key string, count int) error {
	thread, err := store.CreateThread(tx, record.Thread{Key: key, Title: key})
	for i := 0; i < count && err == nil; i++ {
		text := d.sentence(6, 20)
		t := record.Trigger{ThreadID: thread.ID, Kind: record.KindMessage, Source: "api", Author: "owner", Summary: text, Text: text, Gate: record.Wake}
		if t, err = store.AppendTrigger(tx, t, nil); err == nil {
			err = mailbox.ToRouter(tx, t, true, "")
		}
	}
	return err
}
