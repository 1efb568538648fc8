package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// A Scheduler claims runnable agents and runs them. Any number of hubs can each
// run one over the same database.
type Scheduler struct {
	DB *store.DB
	// Roles has each role by its name in package mailbox.
	Roles map[string]Role
	// MaxWorkers caps the Workers that run at once, over all hubs. Routers are
	// never capped.
	MaxWorkers int
	Drafts     *Drafts

	holds       sync.Map // agent ID to hold
	transcripts sync.Map // a Router's ID to its transcript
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
			if err := s.reset(ctx); err != nil {
				return 0, err
			}
			reset = true
		}
		return s.pass(ctx)
	})
	s.working.Wait()
	return nil
}

// reset ends every wait, as the configuration may have been mended since the last
// run. And a hub that is alone need not wait for its dead predecessor's leases.
func (s *Scheduler) reset(ctx context.Context) error {
	return s.DB.Exec(ctx, `UPDATE agents SET due_at = 0, not_before = 0, delays = 0, learnt_budget = 0,
			lease_until = CASE WHEN $1 THEN lease_until ELSE 0 END
		WHERE lease_until > 0 OR due_at > 0 OR learnt_budget > 0`, s.DB.Shared())
}

// A candidate is an agent with something to do.
type candidate struct {
	Agent
	held bool
	// readyIn is how long until it may be claimed.
	readyIn time.Duration
}

// candidates puts agents that are under way before Workers that have yet to
// begin, so that a word to a waiting Worker is not stuck behind the queue.
func candidates(r store.Reader) ([]candidate, error) {
	return store.All(r, func(row store.Row) (candidate, error) {
		var c candidate
		var lease, notBefore, due, now int64
		err := row.Scan(&c.ID, &c.Role, &c.Viewer, &c.Epoch, &lease, &notBefore, &due, &now)
		c.held, c.readyIn = lease > now, time.Duration(max(lease, notBefore, due)-now)*time.Millisecond
		return c, err
	}, `SELECT id, role, private_to, epoch, lease_until, not_before, CASE WHEN wake_seq > tried_seq THEN 0 ELSE due_at END, now_ms()
		FROM agents WHERE enabled AND (mid_turn OR wake_seq > read_seq) ORDER BY read_seq = 0, runnable_since`)
}

func (s *Scheduler) pass(ctx context.Context) (time.Duration, error) {
	all, err := candidates(s.DB.Read(ctx))
	if err != nil {
		return 0, err
	}
	s.cancelLost(all)
	next, free := store.SlowPoll, s.MaxWorkers
	for _, c := range all {
		if c.held && c.Role == mailbox.WorkerRole {
			free--
		}
	}
	var ready []Agent
	for _, c := range all {
		_, ours := s.holds.Load(c.ID)
		switch {
		case ours:
		case c.readyIn > 0:
			next = min(next, c.readyIn)
		case c.Role != mailbox.WorkerRole:
			ready = append(ready, c.Agent)
		case free > 0:
			ready, free = append(ready, c.Agent), free-1
		}
	}
	if len(ready) == 0 {
		return next, nil
	}
	claimed, err := store.Write(ctx, s.DB, func(tx *store.Tx) ([]Agent, error) { return s.claim(tx, ready) })
	for i := 0; i < len(claimed) && err == nil; i++ {
		s.start(ctx, claimed[i])
	}
	return next, err
}

// cancelLost interrupts holders whose agent was stopped, even mid-call.
func (s *Scheduler) cancelLost(all []candidate) {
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

// claim takes the agents that no other hub has taken meanwhile, and counts the
// try before it begins.
func (s *Scheduler) claim(tx *store.Tx, ready []Agent) (claimed []Agent, err error) {
	for _, a := range ready {
		won, err := tx.Changed(`UPDATE agents SET epoch = epoch + 1, lease_until = now_ms() + $3, strikes = strikes + 1
			WHERE id = $1 AND epoch = $2 AND enabled AND (mid_turn OR wake_seq > read_seq) AND lease_until <= now_ms()
				AND (role <> $4 OR $5 > (SELECT COUNT(*) FROM agents WHERE lease_until > 0 AND lease_until > now_ms() AND role = $4))`,
			a.ID, a.Epoch, store.LeaseTerm.Milliseconds(), mailbox.WorkerRole, s.MaxWorkers)
		if err == nil && won {
			a.Epoch++
			claimed, err = append(claimed, a), a.announce(tx)
		}
		if err != nil {
			return nil, err
		}
	}
	return claimed, nil
}

func (s *Scheduler) start(ctx context.Context, a Agent) {
	h := &holder{Agent: a, db: s.DB, role: s.Roles[a.Role], drafts: s.Drafts, transcripts: &s.transcripts}
	ctx, cancel := store.Keep(ctx, func(ctx context.Context) (bool, error) { return store.Write(ctx, s.DB, h.renew) })
	s.holds.Store(a.ID, hold{a.Epoch, cancel})
	s.working.Go(func() {
		defer s.DB.Hint(mailbox.Topic)
		defer s.holds.Delete(a.ID)
		defer cancel()
		err := h.workSafely(ctx)
		if err != nil && !errors.Is(err, errLetGo) {
			err = h.letGo(ctx, err)
		}
		if err != nil && !errors.Is(err, errLetGo) {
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
