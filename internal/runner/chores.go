package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/workspace"
)

const (
	choreTimeout = 10 * time.Minute
	// choreGrace lets a chore that nobody waits for end by itself. A git that is
	// stopped in a sandbox leaves its lock files behind.
	choreGrace = 5 * time.Second
)

// runChore runs one of the runner's own scripts in a clone. It is a job like any
// other, because git there obeys settings that the Worker may have written. It has
// no lease, and so no network.
func (r *Runner) runChore(ctx context.Context, place workspace.Place, script string, args ...string) error {
	id := record.JobPrefix.New()
	command, err := r.command(ctx, place, link.JobSpec{Command: script, Args: args, Timeout: choreTimeout}, confine.Request{})
	if err != nil {
		return err
	}
	if err := r.chores.Start(id, command); err != nil {
		return err
	}
	state, err := r.chores.Wait(ctx, id)
	if err := errors.Join(err, r.dropChore(id)); err != nil {
		return err
	}
	switch state.Reason {
	case "":
		return nil
	case record.ReasonExit:
		return errors.New(record.Line(cmp.Or(state.Excerpt, state.Summary), 1000))
	}
	return errors.New(state.Summary)
}

// dropChore stops a chore if it still runs, and forgets it once it has ended.
func (r *Runner) dropChore(id string) error {
	grace, cancel := context.WithTimeout(context.Background(), choreGrace)
	defer cancel()
	_, _ = r.chores.Wait(grace, id) // one that is still running is stopped next
	if err := r.chores.Stop(id); err != nil {
		return err
	}
	if _, err := r.chores.Wait(context.Background(), id); err != nil {
		return err
	}
	return r.chores.Discard(id)
}

// dropOldChores clears away those whose caller died with an earlier runner.
func (r *Runner) dropOldChores() error {
	state, _, err := r.chores.State()
	for _, chore := range state.Jobs {
		err = errors.Join(err, r.dropChore(chore.ID))
	}
	return err
}
