package confine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"earshot/internal/runner/broker"
	"earshot/internal/sleep"
)

// renewEvery is a small part of a lease's life, because it also bounds how long
// jobs are cut off after a laptop has slept.
const renewEvery = 20 * time.Second

type leases struct {
	mu sync.Mutex
	// known has what this process has granted or renewed, by holder.
	known map[string]grant
	// kept counts the calls of Keep.
	kept map[string]int
}

type grant struct {
	terms broker.Terms
	// due is when, by the wall clock, half of the lease is over.
	due time.Time
}

func halfway(expires time.Time) time.Time { return expires.Add(-time.Until(expires) / 2).Round(0) }

func (c *Confiner) grant(ctx context.Context, terms broker.Terms) (broker.Lease, error) {
	c.leases.mu.Lock()
	defer c.leases.mu.Unlock()
	terms.Hosts = c.options.Config.Runner.Hosts
	lease, err := c.Broker.Grant(ctx, terms)
	if err != nil {
		return lease, err
	}
	c.leases.known[terms.Holder] = grant{terms, halfway(lease.Expires)}
	if terms.Learning {
		go c.addLateDownloads(terms.Holder)
	}
	return lease, nil
}

// addLateDownloads widens a lease that began before the tools had answered.
func (c *Confiner) addLateDownloads(holder string) {
	// A slow tool must not keep back the hosts of the others.
	round, cancel := context.WithTimeout(c.life, time.Second)
	c.tools.Hosts(round) // waits for the answers
	cancel()
	c.leases.mu.Lock()
	defer c.leases.mu.Unlock()
	g := c.leases.known[holder]
	if !g.terms.Learning || c.life.Err() != nil {
		return
	}
	if g.terms.Learning = !c.tools.Answered(); g.terms.Learning {
		go c.addLateDownloads(holder)
	}
	c.addDownloads(round, &g.terms)
	c.leases.known[holder] = g
	_, _ = c.Broker.Grant(c.life, g.terms) // the holder's next command tries again
}

// Revoke ends a holder's placeholders, its connections and what it asks for.
func (c *Confiner) Revoke(ctx context.Context, holder string) error {
	c.leases.mu.Lock()
	defer c.leases.mu.Unlock()
	delete(c.leases.known, holder)
	return c.Broker.Revoke(ctx, holder)
}

// Keep renews a holder's lease until release is called. The last release revokes
// it, so this is not for a holder that [Options.Live] reports.
func (c *Confiner) Keep(holder string) (release func()) {
	count := func(step int) int {
		c.leases.mu.Lock()
		defer c.leases.mu.Unlock()
		if c.leases.kept[holder] += step; c.leases.kept[holder] == 0 {
			delete(c.leases.kept, holder)
		}
		return c.leases.kept[holder]
	}
	count(1)
	return sync.OnceFunc(func() {
		if count(-1) == 0 {
			_ = c.Revoke(c.life, holder) // failing that, it runs out
		}
	})
}

func (c *Confiner) keepLeases() {
	for c.life.Err() == nil {
		c.renew()
		sleep.For(c.life, cmp.Or(c.options.LeaseLife/10, renewEvery))
	}
}

func (c *Confiner) renew() {
	var live []string
	if c.options.Live != nil {
		live = c.options.Live()
	}
	c.leases.mu.Lock()
	defer c.leases.mu.Unlock()
	for _, holder := range slices.AppendSeq(live, maps.Keys(c.leases.kept)) {
		g := c.leases.known[holder]
		if time.Now().Before(g.due) {
			continue
		}
		switch expires, err := c.Broker.Renew(c.life, holder); {
		case err == nil:
			c.leases.known[holder] = grant{g.terms, halfway(expires)}
		case !errors.Is(err, broker.ErrNoLease) && c.life.Err() == nil:
			slog.Warn("a job's lease could not be renewed", "holder", holder, "error", err)
		}
	}
	maps.DeleteFunc(c.leases.known, func(_ string, g grant) bool { return time.Now().After(g.due) })
}
