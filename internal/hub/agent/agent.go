// Package agent is the one loop that the Router and every Worker run.
//
// Read loop.go first. A [Role] supplies the prompt, the tools and the model; a
// [Scheduler] gives each runnable agent a goroutine for as long as it has work,
// and has the lists of each [Check] and [Wrapper]. An idle agent is only a row.
//
// One holder runs an agent at a time. Each of its writes is guarded by the
// agent's epoch, so a holder that was stopped or overtaken can change nothing.
package agent

import (
	"context"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
)

// An Agent is the Router or a Worker, as its holder knows it.
type Agent = mailbox.Agent

// A Role is what sets one kind of agent apart.
type Role interface {
	// Brief returns what the agent works with in a step.
	Brief(ctx context.Context, a Agent) (Brief, error)
	// Opening returns what the agent must know at the start of a conversation.
	Opening(r store.Reader, a Agent) ([]window.Section, error)
	// Conclude runs once all of a step's calls have their results.
	Conclude(tx *store.Tx, a Agent, step window.Step) (Next, error)
	// GiveUp ends a turn that cannot go on.
	GiveUp(tx *store.Tx, a Agent, cause string) error
}

// A Check comes before every step. It holds the agent up with a [Wait].
type Check func(ctx context.Context, a Agent) error

// A Wrapper returns the model that an agent calls in place of the given one.
type Wrapper func(ctx context.Context, a Agent, inner *model.Model) (*model.Model, error)

// Notes are what every agent is told, whatever its role.
type Notes interface {
	// Revision rises with every change.
	Revision(r store.Reader) (int64, error)
	// Section has those in force, for an opening.
	Section(r store.Reader, viewer store.Viewer) (window.Section, error)
	// Since says what has changed after a revision.
	Since(r store.Reader, viewer store.Viewer, revision int64) (string, error)
}

// A Brief is what an agent works with. A change to its model, prompt or tools
// starts a fresh conversation.
type Brief struct {
	Model *model.Model
	// Budget is the most tokens in a request.
	Budget int
	System string
	Tools  []Tool
	Style  window.Style
}

// Models is where a role gets its model.
type Models interface {
	Router(ctx context.Context) (name string, err error)
	Worker(ctx context.Context, profile string) (name string, err error)
	Open(ctx context.Context, name string) (*model.Model, error)
}

// OpenModel opens the model of a Worker's profile or, for any other agent, the Router's.
func OpenModel(ctx context.Context, models Models, a Agent, profile string) (*model.Model, error) {
	choose := models.Router
	if a.IsWorker() {
		choose = func(ctx context.Context) (string, error) { return models.Worker(ctx, profile) }
	}
	name, err := choose(ctx)
	if err != nil {
		return nil, err
	}
	return models.Open(ctx, name)
}

// Next says what follows a step. The zero Next ends the turn.
type Next struct {
	// GoOn calls the model again, whether or not anything has arrived.
	GoOn bool
	// Reminder is shown to the model in that call, whose step is then Reminded.
	Reminder string
}

// A Wait is an error that holds an agent up through no fault of its own. It is
// tried again with back-off, when new mail wakes it, or on [mailbox.Hasten].
type Wait struct {
	For mailbox.Reason
	// Problem tells people what it waits for.
	Problem string
	// AtLeast is how long not even new mail makes it try again.
	AtLeast time.Duration
	// Until, if set, replaces the back-off.
	Until time.Duration
	// Urgent tells a person who is waiting in a local chat at once.
	Urgent bool
	// Routine keeps an expected wait out of the log.
	Routine bool
	// Begin, if set, runs when the agent was not waiting for this already.
	Begin func(*store.Tx) error
}

func (w *Wait) Error() string { return w.Problem }

// Doomed is an error that no retry mends. The agent gives up at once.
type Doomed struct{ Cause string }

func (d *Doomed) Error() string { return d.Cause }
