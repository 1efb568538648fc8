package confine

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

// How long a command waits for the first answers of npm and pip, unless it names
// them. One that begins without them has the settings in Earshot's environment.
const (
	briefWait = 200 * time.Millisecond
	toolWait  = 10 * time.Second
)

// awaitTools begins to learn the tools that a request needs, and returns the context in which to ask about them.
func (c *Confiner) awaitTools(ctx context.Context, req Request) (context.Context, context.CancelFunc) {
	if req.Holder != "" {
		c.tools.Survey(req.Source)
		c.tools.Need(ctx, req.Argv, req.Dir)
	}
	if req.Patient {
		return context.WithTimeout(ctx, toolWait)
	}
	return context.WithTimeout(ctx, briefWait)
}

// Prewarm readies, in the background, what commands in dir are likely to need.
func (c *Confiner) Prewarm(dir string) {
	go c.tools.Programs(c.life)
	go func() {
		c.tools.Survey(dir)
		c.tools.Warm()
	}()
	if _, err := os.Lstat(filepath.Join(dir, "go.mod")); err != nil {
		return
	}
	go c.seedGo.Do(func() {
		if err := c.tools.SeedGoCache(c.life); err != nil && c.life.Err() == nil {
			slog.Warn("each Worker will compile Go's standard library for itself", "error", err)
		}
	})
}

// Programs returns the notable ones that commands can run, with those versions that are known soon.
func (c *Confiner) Programs(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	return c.tools.Programs(ctx)
}
