// Package link is what the hub and a runner say to each other.
//
// Start at [Runner]. The hub makes every call and the runner only answers, in
// plain values: no host path and no secret crosses. Each call is safe to
// repeat, because any call may fail with [ErrAway] after it took effect.
package link

import (
	"context"
	"errors"
	"time"

	"earshot/internal/redact"
)

// Errors that keep their identity across a network link.
var (
	// ErrAway means that the runner cannot be reached now.
	ErrAway = errors.New("the runner is away")
	// ErrFull means that the call failed for lack of room, and may work later.
	ErrFull = errors.New("the runner's disk is full")
	// ErrStale means that the runner has seen a newer holder of this Worker.
	ErrStale = errors.New("a newer holder has taken over this Worker")
	// ErrUnknownOutcome means that a call with this ID began and left no result.
	ErrUnknownOutcome = errors.New("an earlier try was cut short, and its outcome is unknown")
)

// A Runner holds the code and the credentials. Any error other than those
// above is a refusal, worded for the model or person who asked.
type Runner interface {
	Workspaces
	Guiding
	Jobs
	Approvals
	Publishing
	Housekeeping
	ModelCalls
	Previews

	// Describe says what the runner offers.
	Describe(ctx context.Context) (Info, error)
	// Watch returns the runner's state as soon as its version differs from
	// since, and after [WatchLimit] in any case.
	Watch(ctx context.Context, since string) (State, error)
	// TradeTraces takes the hub's offer, and returns the runner's. By these, each
	// side masks the other's keys without holding them.
	TradeTraces(ctx context.Context, trade Trade) (redact.Offer, error)
}

// WatchLimit is the longest that [Runner.Watch] waits for a change.
const WatchLimit = 25 * time.Second

// Info is what a runner offers, all from its own configuration.
type Info struct {
	Name string `json:"name"`
	// Priority ranks runners that have the same repository; the highest wins.
	Priority int `json:"priority"`
	// Workspaces begins with the default one.
	Workspaces []Workspace `json:"workspaces"`
	NamedJobs  []NamedJob  `json:"named_jobs"`
	// MaxJobs caps the long jobs that the hub starts at once.
	MaxJobs int `json:"max_jobs"`
	// Credentials has those that a job may be granted, by name.
	Credentials []Credential `json:"credentials"`
	// Sandbox is "bubblewrap", "landlock", "seatbelt", "off", or [NoSandbox].
	Sandbox string `json:"sandbox"`
	// SandboxGaps says, in sentences, what that leaves open.
	SandboxGaps []string `json:"sandbox_gaps"`
}

// NoSandbox is the [Info.Sandbox] of a runner that refuses every job.
const NoSandbox = "none"

// A Credential is what a job can do with $NAME and $NAME_URL.
type Credential struct {
	Name  string   `json:"name"`
	URL   string   `json:"url"`
	Allow []string `json:"allow"`
	Ask   []string `json:"ask"`
}

// State is everything on a runner that the hub has yet to take over. It is a
// snapshot, not a log, so a hub that missed one loses nothing.
type State struct {
	// Version never repeats, across restarts too.
	Version string `json:"version"`
	// Edition rises whenever [Runner.Describe] has something new to say.
	Edition int64 `json:"edition,omitempty"`
	// Jobs has every job that was started and not yet released.
	Jobs []JobState `json:"jobs"`
}

// A Fence ties a request to the present holder of a Worker.
type Fence struct {
	Worker string `json:"worker"`
	// Epoch is refused with [ErrStale] once the runner has seen a higher one.
	Epoch int64 `json:"epoch"`
	// Call names the request. A repeat of one with an effect gets the earlier
	// result, or [ErrUnknownOutcome].
	Call string `json:"call"`
}

// A Trade is the hub's side of [Runner.TradeTraces].
type Trade struct {
	// Since is the version of the runner's offer that the hub has.
	Since string `json:"since"`
	// Offer is nil if this connection has had it.
	Offer *redact.Offer `json:"offer,omitempty"`
}

func (r Remote) Describe(ctx context.Context) (Info, error) {
	return ask[Info](ctx, r, "Describe", nil)
}

func (r Remote) Watch(ctx context.Context, since string) (State, error) {
	return ask[State](ctx, r, "Watch", since)
}

func (r Remote) TradeTraces(ctx context.Context, trade Trade) (redact.Offer, error) {
	return ask[redact.Offer](ctx, r, "TradeTraces", trade)
}
