package bench

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A clock is simulated time. It runs faster than real time by a fixed factor,
// and can be moved on over a stretch in which nothing happens.
type clock struct {
	speed float64

	mu      sync.Mutex
	began   time.Time
	skipped time.Duration
	alarms  []time.Duration
	moved   chan struct{}
}

func newClock(speed float64) *clock {
	return &clock{speed: speed, began: time.Now(), moved: make(chan struct{})}
}

func (c *clock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nowLocked()
}

func (c *clock) nowLocked() time.Duration {
	return time.Duration(float64(time.Since(c.began))*c.speed) + c.skipped
}

func (c *clock) sleep(ctx context.Context, d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	until := c.nowLocked() + d
	c.alarms = append(c.alarms, until)
	for left := d; left > 0 && ctx.Err() == nil; left = until - c.nowLocked() {
		moved := c.moved
		c.mu.Unlock()
		select {
		case <-time.After(time.Duration(float64(left) / c.speed)):
		case <-moved:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	i := slices.Index(c.alarms, until)
	c.alarms = slices.Delete(c.alarms, i, i+1)
}

// sleepers counts those who wait for the clock.
func (c *clock) sleepers() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.alarms)
}

// skipTo moves on to a moment, or to the first alarm before it.
func (c *clock) skipTo(moment time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += max(slices.Min(append(slices.Clone(c.alarms), moment))-c.nowLocked(), 0)
	close(c.moved)
	c.moved = make(chan struct{})
}
