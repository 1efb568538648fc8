// Package housekeeping removes what would otherwise grow for ever, and never a
// Worker's work or a record with an ID.
//
// [Keeper.Session] clears a runner of old clones. It runs in the one hub that
// holds that runner. [Keeper.Wrap] gives a Worker that resumes its clone back, and
// [KeepPruned] trims the store.
package housekeeping

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

const (
	every = time.Hour
	// retryRefused is the pause after a runner would not remove a clone.
	retryRefused = 24 * time.Hour
	// keepStrays is how long an ended job that this store never knew waits for its own hub.
	keepStrays = 30 * 24 * time.Hour
)

// CloneKept is the alert that an old clone holds work which is on no branch.
const CloneKept outbox.AlertKind = "clone_kept"

// A Keeper decides which clones go.
type Keeper struct {
	DB     *store.DB
	Config *config.Config
	// Find returns a runner by its name, or [link.ErrAway].
	Find func(name string) (link.Runner, error)
}

// Session sweeps a runner when it connects, and every hour from then on.
func (k *Keeper) Session() runners.Session {
	return runners.Session{Topic: "housekeeping", Run: func(ctx context.Context, info link.Info, runner link.Runner) {
		repeat(ctx, func() error { return k.Sweep(ctx, info.Name, runner) })
	}}
}

func repeat(ctx context.Context, pass func() error) {
	for ok := true; ok; ok = store.Sleep(ctx, every) {
		if err := pass(); err != nil && ctx.Err() == nil && !errors.Is(err, link.ErrAway) {
			slog.Warn("housekeeping failed, and is tried again in an hour", "error", err)
		}
	}
}

// unneeded selects the Workers of the runner $1 that ended over $2 ms ago, and
// that nothing is likely to wake.
const unneeded = ` FROM workers w WHERE w.runner = $1 AND NOT w.clone_gone AND w.updated < now_ms() - $2
	AND w.outcome IN ('done', 'failed', 'stopped') AND w.clone_retry <= now_ms()
	AND NOT EXISTS (SELECT 1 FROM agents a WHERE a.id = w.id AND a.lease_until > now_ms())
	AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.worker_id = w.id AND j.ended IS NULL)
	AND NOT EXISTS (SELECT 1 FROM pulls p JOIN threads t ON t.id = p.thread_id WHERE p.worker_id = w.id AND NOT t.closed)
	AND NOT EXISTS (SELECT 1 FROM follows f JOIN threads t ON t.id = f.thread_id
		WHERE f.worker_id = w.id AND t.owner = w.id AND NOT t.closed AND (t.ref LIKE 'refs/pull/%' OR t.ref LIKE 'refs/merge-requests/%'))`

// Sweep removes a runner's old clones, one at a time, and then its leftovers.
func (k *Keeper) Sweep(ctx context.Context, name string, runner link.Runner) error {
	ids, err := store.Column[string](k.DB.Read(ctx), `SELECT w.id`+unneeded+` ORDER BY w.updated`, name, k.Config.Limits.KeepClones.Milliseconds())
	for i := 0; i < len(ids) && err == nil; i++ {
		err = k.removeClone(ctx, name, runner, ids[i])
	}
	if err != nil {
		return err
	}
	return errors.Join(k.releaseStrays(ctx, runner), runner.Tidy(ctx))
}

// removeClone may race with the Worker's resuming. That takes a higher epoch and
// then sees clone_asked, so either the runner refuses the removal as stale, or
// the clone is restored after it.
func (k *Keeper) removeClone(ctx context.Context, name string, runner link.Runner, id string) error {
	var w record.Worker
	epoch, err := store.Write(ctx, k.DB, func(tx *store.Tx) (int64, error) {
		epoch, err := store.Value[int64](tx, `SELECT (SELECT epoch FROM agents WHERE id = w.id)`+unneeded+` AND w.id = $3`,
			name, k.Config.Limits.KeepClones.Milliseconds(), id)
		if err == nil {
			w, err = crew.Get(tx, id)
		}
		if err != nil {
			return 0, err
		}
		return epoch, tx.Exec(`UPDATE workers SET clone_asked = TRUE WHERE id = $1`, id)
	})
	if errors.Is(err, store.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	branch, refusal := runner.RemoveClone(ctx, link.HandBackRequest{
		Fence: link.Fence{Worker: id, Epoch: epoch}, Message: crew.CommitMessage(w, ""),
	})
	switch {
	case errors.Is(refusal, link.ErrStale):
		return nil
	case errors.Is(refusal, link.ErrAway) || ctx.Err() != nil:
		return refusal
	case refusal != nil:
		slog.Warn("an old clone is kept", "worker", id, "runner", name, "cause", refusal)
		return k.DB.Write(ctx, func(tx *store.Tx) error { return noteKept(tx, w, refusal) })
	}
	return k.DB.Write(ctx, func(tx *store.Tx) error { return noteGone(tx, id, branch) })
}

func noteGone(tx *store.Tx, id string, branch link.Branch) error {
	// A Worker that has resumed meanwhile has cleared clone_asked, and has its clone back.
	remembered, err := store.Optional[bool](tx, `UPDATE workers SET clone_gone = TRUE WHERE id = $1 AND clone_asked RETURNING NOT forgotten`, id)
	if err == nil && remembered {
		err = crew.SetBranch(tx, id, branch)
	}
	if err != nil {
		return err
	}
	return outbox.Resolve(tx, CloneKept, id)
}

func noteKept(tx *store.Tx, w record.Worker, refusal error) error {
	if err := tx.Exec(`UPDATE workers SET clone_retry = now_ms() + $2 WHERE id = $1`, w.ID, retryRefused.Milliseconds()); err != nil {
		return err
	}
	cause := record.Line(refusal.Error(), 400)
	if w.PrivateTo != "" || w.Forgotten {
		cause = "the cause is in the hub's log"
	}
	return outbox.TellOwner(tx, CloneKept, w.ID,
		"The old clone of %s is kept, so that no work is lost: %s. Removal is tried again each day. To give that work up, delete runner/clones/%[1]s in the data folder of the runner %[3]q.",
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
		known, err := store.Exists(k.DB.Read(ctx), `SELECT 1 FROM jobs WHERE id = $1`, job.ID)
		if err == nil && !known {
			err = runner.ReleaseJob(ctx, job.ID)
		}
		if err != nil {
			return err
		}
	}
	return err
}
