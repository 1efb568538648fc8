package workspace

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	// retryRefused is the pause after a runner would not remove a clone.
	retryRefused = 24 * time.Hour
	// keepStrays is how long an ended job that this store never knew waits for its own hub.
	keepStrays = 30 * 24 * time.Hour
)

// CloneKept is the alert that an old clone holds work which is on no branch.
const CloneKept outbox.AlertKind = "clone_kept"

// Session sweeps a runner when it connects, and every hour from then on.
func (k *Keeper) Session() runners.Session {
	return runners.Session{Topic: "clones", Run: func(ctx context.Context, info link.Info, runner link.Runner) {
		for ok := true; ok; ok = sleep.For(ctx, time.Hour) {
			if err := k.Sweep(ctx, info.Name, runner); err != nil && ctx.Err() == nil && !errors.Is(err, link.ErrAway) {
				slog.Warn("old clones could not be removed; trying again in an hour", "error", err)
			}
		}
	}}
}

// Sweep removes a runner's old clones, one at a time, and then its leftovers.
func (k *Keeper) Sweep(ctx context.Context, name string, runner link.Runner) error {
	unneeded, err := crew.UnneededClones(k.DB.Read(ctx), name, k.Config.Now().Limits.KeepClones.Duration)
	if err != nil {
		return err
	}
	if err := store.ForEach(unneeded, func(w record.Worker) error { return k.remove(ctx, runner, w) }); err != nil {
		return err
	}
	return errors.Join(k.releaseStrays(ctx, runner), runner.Tidy(ctx))
}

// remove may race with the Worker's resuming. That takes a higher epoch and then
// finds that the removal has begun, so either the runner refuses the removal as stale, or
// the clone is restored after it.
func (k *Keeper) remove(ctx context.Context, runner link.Runner, w record.Worker) error {
	status, err := store.Write(ctx, k.DB, func(tx *store.Tx) (mailbox.Status, error) {
		if unneeded, err := crew.BeginCloneRemoval(tx, w, k.Config.Now().Limits.KeepClones.Duration); err != nil || !unneeded {
			return mailbox.Status{}, err
		}
		return mailbox.StatusOf(tx, w.ID)
	})
	if err != nil || status.ID == "" {
		return err
	}
	fence := link.Fence{Worker: w.ID, Epoch: status.Epoch}
	branch, refusal := runner.RemoveClone(ctx, link.DeliverRequest{Fence: fence, Message: crew.CommitMessage(w, "")})
	switch {
	case errors.Is(refusal, link.ErrStale):
		return nil
	case errors.Is(refusal, link.ErrAway) || ctx.Err() != nil:
		return refusal
	case refusal != nil:
		slog.Warn("an old clone is kept", "worker", w.ID, "runner", w.Runner, "cause", refusal)
		return k.DB.Write(ctx, func(tx *store.Tx) error { return noteKept(tx, w, refusal) })
	}
	return k.DB.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(crew.CloneRemoved(tx, w.ID, branch), outbox.Resolve(tx, CloneKept, w.ID))
	})
}

func noteKept(tx *store.Tx, w record.Worker, refusal error) error {
	if err := crew.CloneKept(tx, w.ID, retryRefused); err != nil {
		return err
	}
	cause := record.Line(refusal.Error(), 400)
	if w.PrivateTo != "" || w.Forgotten {
		cause = "the cause is in the hub's log"
	}
	return outbox.TellOwner(tx, CloneKept, w.ID, "The old clone of %s is kept, so that no work is lost: %s. Removal is tried again each day. "+
		"To give that work up, delete runner/clones/%[1]s, or runner/annex/clones/%[1]s, in the data folder of the runner %[3]q.",
		w.ID, cause, w.Runner)
}

// releaseStrays drops the spools that no dispatcher will ever collect, such as
// those from before the store was replaced.
func (k *Keeper) releaseStrays(ctx context.Context, runner link.Runner) error {
	state, err := runner.Watch(ctx, "")
	for _, job := range state.Jobs {
		if !job.Status.Ended() || time.Since(job.Ended) < keepStrays {
			continue
		}
		_, err := jobs.Get(k.DB.Read(ctx), job.ID)
		if errors.Is(err, record.ErrNotFound) {
			err = runner.ReleaseJob(ctx, job.ID)
		}
		if err != nil {
			return err
		}
	}
	return err
}
