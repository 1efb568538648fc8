package confine

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"earshot/internal/disk"
	"earshot/internal/redact"
	"earshot/internal/sleep"
)

// tracesFormat is the version of the file that keeps a broker's traces, so that
// its keys stay hidden while it is down.
const tracesFormat = 1

type storedTraces struct {
	Format int          `json:"format"`
	Offer  redact.Offer `json:"offer"`
}

// brokerTraces is the version that was last taken from a broker of its own.
type brokerTraces struct {
	mu      sync.Mutex
	version string
}

func (c *Confiner) tracesPath() string { return filepath.Join(c.options.Dir, "broker-traces.json") }

// followBroker keeps the keys of a broker of its own hidden, minted ones too.
func (c *Confiner) followBroker() {
	var stored storedTraces
	if disk.Load(c.tracesPath(), &stored) == nil && stored.Format == tracesFormat {
		c.traces.version = stored.Offer.Version
		c.options.Secrets.Relay(stored.Offer)
	}
	go func() {
		for c.life.Err() == nil {
			// Asking again tells the broker that the last answer is in force.
			if _, err := c.Broker.Traces(c.life, c.LearnFromBroker(c.life), true); err != nil {
				sleep.For(c.life, time.Second)
			}
		}
	}()
}

// LearnFromBroker hides what a broker of its own holds now, if it answers, and
// returns the version that is in force.
func (c *Confiner) LearnFromBroker(ctx context.Context) string {
	if c.options.Config.Broker.Socket == "" {
		return ""
	}
	c.traces.mu.Lock()
	defer c.traces.mu.Unlock()
	if offer, err := c.Broker.Traces(ctx, c.traces.version, false); err == nil && offer.Version != c.traces.version {
		c.traces.version = offer.Version
		c.options.Secrets.Relay(offer)
		if err := disk.Save(c.tracesPath(), storedTraces{tracesFormat, offer}); err != nil {
			slog.Warn("after a restart, the broker's keys are hidden only once it answers", "error", err)
		}
	}
	return c.traces.version
}
