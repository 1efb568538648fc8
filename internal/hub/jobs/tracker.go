package jobs

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/sleep"
)

// A call that keeps failing is tried again after firstRetry, doubling up to lastRetry.
const (
	firstRetry = 25 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// A tracker is what a dispatcher remembers of one job over one connection. While
// it is busy, it belongs to the goroutine that runs it.
type tracker struct {
	busy bool
	// failures counts those in a row.
	failures int
	// stopped says that the runner has taken the stop.
	stopped bool
	// copied is when output or progress was last taken over.
	copied time.Time
	// notBefore is when it is next worth trying to start the job.
	notBefore time.Time
}

// trackers makes one call at a time for each job, apart from all the others, so
// that a call that hangs or keeps failing holds up that job alone.
type trackers struct {
	db      *store.DB
	running sync.WaitGroup

	mu    sync.Mutex
	byJob map[string]*tracker
}

func (all *trackers) of(id string) *tracker {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byJob[id] == nil {
		all.byJob[id] = &tracker{}
	}
	return all.byJob[id]
}

func (all *trackers) busy() map[string]bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	busy := map[string]bool{}
	for id, e := range all.byJob {
		busy[id] = e.busy
	}
	return busy
}

// keep forgets every job that is neither present nor busy.
func (all *trackers) keep(present map[string]bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byJob, func(id string, e *tracker) bool { return !e.busy && !present[id] })
}

// run does work for a job that is not busy, and then has the dispatcher look again.
func (all *trackers) run(ctx context.Context, id string, work func(*tracker) error) {
	e := all.of(id)
	all.setBusy(e, true)
	all.running.Go(func() {
		if err := work(e); err == nil {
			e.failures = 0
		} else if e.failures++; ctx.Err() == nil {
			slog.Warn("a call about a job failed; trying again", "job", id, "error", err)
			sleep.For(ctx, min(firstRetry<<min(e.failures-1, 20), lastRetry))
		}
		all.setBusy(e, false)
		all.db.Hint(Topic)
	})
}

func (all *trackers) setBusy(e *tracker, busy bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	e.busy = busy
}
