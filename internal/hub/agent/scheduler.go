package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// A Scheduler claims runnable agents and runs them. Any number of hubs can each
// run one over the same database.
type Scheduler struct {
	DB *store.DB
	// Roles has each role by its name in package mailbox.
	Roles map[string]Role
	// Checks run in order before every step. Wrappers go around every model, innermost first.
	Checks   []Check
	Wrappers []Wrapper
	Notes    Notes
	// Config caps the Workers that run at once, over all hubs. Routers are never capped.
	Config *config.Live
	Drafts *Drafts

	holds       sync.Map // agent ID to hold
	transcripts sync.Map // a Router's ID to its transcript
	thinkers    thinkers
	working     sync.WaitGroup
}

type hold struct {
	epoch  int64
	cancel context.CancelFunc
}

// Run schedules until ctx ends, and returns once every agent has been let go.
func (s *Scheduler) Run(ctx context.Context) error {
	s.working.Go(func() { s.DB.Work(ctx, "delays", s.explainDelays) })
	reset := false
	s.DB.Work(ctx, mailbox.Topic, func(ctx context.Context) (time.Duration, error) {
		if !reset {
			if err := mailbox.Reset(ctx, s.DB); err != nil {
				return 0, err
			}
			reset = true
		}
		return s.pass(ctx)
	})
	s.working.Wait()
	return nil
}

func (s *Scheduler) pass(ctx context.Context) (time.Duration, error) {
	all, err := mailbox.Candidates(s.DB.Read(ctx))
	if err != nil {
		return 0, err
	}
	s.cancelLost(all)
	next, free := store.SlowPoll, s.Config.Now().Limits.Workers
	for _, c := range all {
		if c.Running && c.IsWorker() {
			free--
		}
	}
	var ready []Agent
	for _, c := range all {
		_, ours := s.holds.Load(c.ID)
		switch {
		case ours:
		case c.ReadyIn > 0:
			next = min(next, c.ReadyIn)
		case !c.IsWorker():
			ready = append(ready, c.Agent)
		case free > 0:
			ready, free = append(ready, c.Agent), free-1
		}
	}
	if len(ready) == 0 {
		return next, nil
	}
	claimed, err := store.Write(ctx, s.DB, func(tx *store.Tx) ([]Agent, error) { return s.claim(tx, ready) })
	if err != nil {
		return next, err
	}
	for _, a := range claimed {
		s.start(ctx, a)
	}
	return next, nil
}

// claim takes the agents that no other hub has taken meanwhile.
func (s *Scheduler) claim(tx *store.Tx, ready []Agent) (claimed []Agent, _ error) {
	for _, a := range ready {
		held, won, err := a.Claim(tx, s.Config.Now().Limits.Workers)
		if err != nil {
			return nil, err
		}
		if won {
			claimed = append(claimed, held)
		}
	}
	return claimed, nil
}

// cancelLost interrupts holders whose agent was stopped, even mid-call.
func (s *Scheduler) cancelLost(all []mailbox.Candidate) {
	epochs := make(map[string]int64, len(all))
	for _, c := range all {
		epochs[c.ID] = c.Epoch
	}
	s.holds.Range(func(id, value any) bool {
		if h := value.(hold); epochs[id.(string)] != h.epoch {
			h.cancel()
		}
		return true
	})
}

func (s *Scheduler) start(ctx context.Context, a Agent) {
	h := &holder{Scheduler: s, Status: mailbox.Status{Agent: a}, role: s.Roles[a.Role]}
	ctx, cancel := store.Keep(ctx, func(ctx context.Context) (bool, error) { return store.Write(ctx, s.DB, a.Renew) })
	s.holds.Store(a.ID, hold{a.Epoch, cancel})
	s.working.Go(func() {
		defer s.DB.Hint(mailbox.Topic)
		defer s.holds.Delete(a.ID)
		defer cancel()
		err := h.workSafely(ctx)
		if err != nil && !errors.Is(err, mailbox.ErrLost) {
			err = h.letGo(ctx, err)
		}
		if err != nil && !errors.Is(err, mailbox.ErrLost) {
			slog.Error("could not let an agent go; its lease will run out", "agent", a.ID, "error", err)
		}
	})
}

// workSafely keeps a fault in one agent's step from taking down all the others.
func (h *holder) workSafely(ctx context.Context) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			slog.Error("a step panicked", "agent", h.ID, "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("a fault in Earshot: %v", fault)
		}
	}()
	return h.work(ctx)
}
