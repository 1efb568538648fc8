package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"earshot/internal/link"
	"earshot/internal/record"
)

const (
	// keepReleased is how long a job's ID is barred after its end was committed.
	// Only a hub that was restored from a backup could send it again.
	keepReleased  = 90 * 24 * time.Hour
	keepUnclaimed = 24 * time.Hour
	keepTmp       = 7 * 24 * time.Hour
)

// RemoveClone implements [link.Housekeeping].
func (r *Runner) RemoveClone(ctx context.Context, req link.DeliverRequest) (link.Branch, error) {
	if slices.Contains(r.liveHolders(), req.Worker) {
		return link.Branch{}, fmt.Errorf("a job of %s still runs", req.Worker)
	}
	if err := r.jobs.EndMachines(req.Worker); err != nil {
		return link.Branch{}, err
	}
	r.jobs.AwaitEnding(req.Worker)
	r.learnSecrets(ctx)
	branch, err := r.workspaces.RemoveClone(ctx, req)
	return branch, r.refusal(err)
}

// Tidy implements [link.Housekeeping].
func (r *Runner) Tidy(ctx context.Context) error {
	released := time.Now().Add(-keepReleased)
	err := errors.Join(r.jobs.ForgetReleased(released), r.calls.ForgetReleased(released))
	err = errors.Join(err, r.workspaces.RemoveTokenClones(ctx, time.Now().Add(-r.config.Now().Limits.KeepClones.Duration), r.running))
	err = errors.Join(err, r.workspaces.RemoveUnclaimed(ctx, time.Now().Add(-keepUnclaimed)), r.workspaces.PackHistories(ctx))
	// A job with no Worker holds its own lease, and shares its TMPDIR with the others.
	if !slices.ContainsFunc(r.liveHolders(), record.JobPrefix.Names) {
		err = errors.Join(err, r.workspaces.ClearOwnersTmp(time.Now().Add(-keepTmp)))
	}
	return r.refusal(err)
}
