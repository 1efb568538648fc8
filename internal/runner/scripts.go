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
	scriptTimeout = 10 * time.Minute
	// scriptGrace lets a script that nobody waits for end by itself. A git that is
	// stopped in a sandbox leaves its lock files behind.
	scriptGrace = 5 * time.Second
)

// runScript runs one of the runner's own scripts in a clone. It is a job like any
// other, because git there obeys settings that the Worker may have written. It has
// a sandbox of its own with no lease, and so no network.
func (r *Runner) runScript(ctx context.Context, place workspace.Place, script string, args ...string) error {
	id := record.JobPrefix.New()
	request := confine.Request{Dir: place.Tree, Apart: true}
	command, err := r.command(ctx, place, link.JobSpec{Command: script, Args: args, Timeout: scriptTimeout}, request)
	if err != nil {
		return err
	}
	if err := r.scripts.Start(id, command); err != nil {
		return err
	}
	state, err := r.scripts.Wait(ctx, id)
	if err := errors.Join(err, r.dropScript(id)); err != nil {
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

// dropScript stops a script if it still runs, and forgets it once it has ended.
func (r *Runner) dropScript(id string) error {
	grace, cancel := context.WithTimeout(context.Background(), scriptGrace)
	defer cancel()
	_, _ = r.scripts.Wait(grace, id) // one that is still running is stopped next
	if err := r.scripts.Stop(id); err != nil {
		return err
	}
	if _, err := r.scripts.Wait(context.Background(), id); err != nil {
		return err
	}
	return r.scripts.Discard(id)
}

// dropOldScripts clears away those whose caller died with an earlier runner.
func (r *Runner) dropOldScripts() error {
	state, _, err := r.scripts.State()
	for _, script := range state.Jobs {
		err = errors.Join(err, r.dropScript(script.ID))
	}
	return err
}
