package runners

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/link"
)

// Topic is hinted when a runner comes or goes, on any hub.
const Topic store.Topic = "runners"

// A Session is work that the hub does for as long as a runner is connected to
// it. It is also hinted on its Topic whenever the runner's state changes.
type Session struct {
	Topic store.Topic
	// Begin, if set, runs before any work can reach the runner.
	Begin func(ctx context.Context, name string, runner link.Runner) error
	Run   func(ctx context.Context, info link.Info, runner link.Runner)
}

// A Registry holds the runners that are connected to this hub, and reaches
// those of other hubs through the database.
type Registry struct {
	DB       *store.DB
	Sessions []Session
	// Traces, if set, is traded with each runner, but for one in the process of a lone hub.
	Traces *Traces

	connected sync.Map // name to *Connection
}

// A Connection is one runner's time on this hub.
type Connection struct {
	link.Info
	registry *Registry
	runner   link.Runner
	// holder names the connection in the runner's row, and is the ID of box.
	holder string
	box    store.Lockbox
	trader *trader
}

// A Caller is who a runner has proved to be.
type Caller struct {
	// Identity is a secret that one runner keeps for good.
	Identity string
	// Token names the token that it came with, and is empty in the hub's own process.
	Token string
}

const (
	lookupTimeout   = 5 * time.Second
	greetingTimeout = time.Minute
)

var errLeaseLost = errors.New("the runner has connected anew, or this hub could not renew its hold on it")

// Get returns the runner with this name, on whichever hub, or [link.ErrAway].
func (r *Registry) Get(name string) (link.Runner, error) {
	if c, ok := r.connected.Load(name); ok {
		return c.(*Connection).runner, nil
	}
	if r.DB.Shared() {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		if holder, _ := holderOf(r.DB.Read(ctx), name); holder != "" {
			return relayTo(r.DB, name), nil
		}
	}
	return nil, fmt.Errorf("%q: %w", name, link.ErrAway)
}

// Admit gives a runner its name, in place of any earlier connection of its own.
// A [record.Refusal] is for good. The caller then runs [Connection.Serve].
func (r *Registry) Admit(ctx context.Context, runner link.Runner, caller Caller) (*Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	info, err := runner.Describe(ctx)
	if err != nil {
		return nil, err
	}
	box, err := store.NewLockbox(sha256.Sum256([]byte(rand.Text())))
	if err != nil {
		return nil, err
	}
	c := &Connection{Info: info, registry: r, runner: runner, holder: box.ID, box: box}
	if err := r.DB.Write(ctx, func(tx *store.Tx) error { return c.claim(tx, caller) }); err != nil {
		return nil, err
	}
	if r.Traces != nil && (caller.Token != "" || r.DB.Shared()) {
		c.trader = &trader{Traces: r.Traces, with: c}
	}
	if err := c.begin(ctx); err != nil {
		c.leave(ctx)
		return nil, err
	}
	return c, nil
}

// begin opens the connection to work, once its sessions have begun and traces have crossed it.
func (c *Connection) begin(ctx context.Context) error {
	for _, session := range c.registry.Sessions {
		if session.Begin == nil {
			continue
		}
		if err := session.Begin(ctx, c.Name, c.runner); err != nil {
			return err
		}
	}
	if c.trader != nil {
		if err := c.trader.trade(ctx); err != nil {
			return err
		}
	}
	return c.registry.DB.Write(ctx, c.open)
}

// Serve puts the runner to work until it goes away, it connects anew or ctx
// ends, and says why unless it was ctx.
func (c *Connection) Serve(ctx context.Context) error {
	db := c.registry.DB
	serving, end := context.WithCancelCause(ctx)
	var work sync.WaitGroup
	for _, session := range c.registry.Sessions {
		work.Go(func() { session.Run(serving, c.Info, c.runner) })
	}
	if c.trader != nil {
		work.Go(func() { c.trader.keepTrading(serving) })
	}
	work.Go(func() { end(c.watch(serving)) })
	work.Go(func() { c.awaitSuccessor(serving); end(errLeaseLost) })
	if db.Shared() {
		work.Go(func() { c.serveRelay(serving) })
		work.Go(func() { c.keepLease(serving); end(errLeaseLost) })
	}
	<-serving.Done()
	c.leave(ctx)
	work.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(serving)
}

func (c *Connection) watch(ctx context.Context) error {
	for last := (link.State{}); ; {
		state, err := c.runner.Watch(ctx, last.Version)
		if err != nil {
			return err
		}
		if state.Edition != last.Edition && !c.redescribe(ctx) {
			state.Edition = last.Edition
		}
		last = state
		c.registry.DB.Hint(tradeTopic)
		for _, session := range c.registry.Sessions {
			c.registry.DB.Hint(session.Topic)
		}
	}
}

// redescribe stores what a runner offers since a reload. A failure ends nothing, and is tried again at the runner's next word.
func (c *Connection) redescribe(ctx context.Context) (done bool) {
	info, err := c.runner.Describe(ctx)
	if err == nil {
		err = c.registry.DB.Write(ctx, func(tx *store.Tx) error { return c.update(tx, info) })
	}
	if err != nil && ctx.Err() == nil {
		slog.Warn("could not record a runner's workspaces", "runner", c.Name, "error", err)
	}
	return err == nil
}

func (c *Connection) leave(ctx context.Context) {
	c.registry.connected.CompareAndDelete(c.Name, c)
	if err := c.registry.DB.Write(context.WithoutCancel(ctx), c.release); err != nil {
		slog.Warn("could not record that a runner has gone", "runner", c.Name, "error", err)
	}
}
