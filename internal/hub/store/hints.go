package store

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"earshot/internal/sleep"
)

// A Topic names a kind of change that someone waits for. Hints may be lost, so
// whoever waits for one also polls.
type Topic string

// SlowPoll is how long a lost hint delays work.
const SlowPoll = 3 * time.Second

type hints struct {
	mu      sync.Mutex
	waiting map[Topic]chan struct{}
}

// Changed returns a channel that closes at the next hint on the topic. Take it
// before reading, so that a change in between is not missed.
func (db *DB) Changed(topic Topic) <-chan struct{} {
	h := &db.hints
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == nil {
		h.waiting = map[Topic]chan struct{}{}
	}
	if h.waiting[topic] == nil {
		h.waiting[topic] = make(chan struct{})
	}
	return h.waiting[topic]
}

// Hint wakes this process's watchers of a topic, with no write.
func (db *DB) Hint(topic Topic) { db.hints.signal(topic) }

func (h *hints) signal(topics ...Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		if waiting := h.waiting[topic]; waiting != nil {
			close(waiting)
			delete(h.waiting, topic)
		}
	}
}

func (h *hints) signalAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, waiting := range h.waiting {
		close(waiting)
	}
	clear(h.waiting)
}

// Await calls check now and after each hint, until it reports true, it fails
// or ctx ends.
func (db *DB) Await(ctx context.Context, topic Topic, check func() (bool, error)) error {
	for {
		changed := db.Changed(topic)
		if done, err := check(); done || err != nil {
			return err
		}
		if !sleep.On(ctx, changed, SlowPoll) {
			return ctx.Err()
		}
	}
}

// Work calls pass now and after each hint, until ctx ends. A pass says how soon
// it must run again without a hint, which is [SlowPoll] unless it has a reason.
// Errors are logged.
func (db *DB) Work(ctx context.Context, topic Topic, pass func(context.Context) (time.Duration, error)) {
	for {
		changed := db.Changed(topic)
		next, err := pass(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Error("background work failed; trying again", "work", topic, "error", err)
			changed, next = nil, time.Second
		}
		if !sleep.On(ctx, changed, next) {
			return
		}
	}
}

// Backoff is the wait after a number of failures in a row: a second, doubling
// up to limit.
func Backoff(failures int, limit time.Duration) time.Duration {
	return min(time.Second<<min(max(failures-1, 0), 20), limit)
}
