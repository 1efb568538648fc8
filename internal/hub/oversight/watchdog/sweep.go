package watchdog

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/expect"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	sweepEvery = time.Minute
	// idleLimit is how long a Worker may rest with nothing that could wake it.
	idleLimit = 5 * time.Minute
	// ageLimit is how long a waking Trigger may lie in a mailbox.
	ageLimit = 30 * time.Minute
	// lostJobs is how many of a Worker's jobs may be interrupted within an hour.
	lostJobs = 3
	// rejudge is how long a Worker that was judged is left out of the rounds.
	rejudge = 30 * time.Minute
)

// Run looks, until ctx ends, for the trouble that shows between steps. Among
// many hubs, one does so at a time.
func (d *Watchdog) Run(ctx context.Context) {
	d.DB.Lead(ctx, name, func(ctx context.Context) {
		for sleep.For(ctx, sweepEvery) {
			if err := d.Sweep(ctx); err != nil && ctx.Err() == nil {
				slog.Error("the watchdog's round failed", "error", err)
			}
		}
	})
}

// Sweep makes one round.
func (d *Watchdog) Sweep(ctx context.Context) error {
	// A verdict is a model call.
	if paused, err := pause.InForce(d.DB.Read(ctx)); paused || err != nil {
		return err
	}
	live, err := crew.AllLive(d.DB.Read(ctx))
	if err != nil {
		return err
	}
	err = store.ForEach(live, func(w record.Worker) error {
		sign, err := signAtRest(d.DB.Read(ctx), w.ID)
		if err != nil || sign == "" {
			return err
		}
		return d.examine(ctx, w.ID, sign)
	})
	return errors.Join(err, d.tellOfOldMail(ctx))
}

// signAtRest says what looks wrong with a Worker apart from its steps, or "".
func signAtRest(r store.Reader, workerID string) (string, error) {
	w, err := watchOf(r, workerID)
	if err != nil || w.sinceJudged < rejudge {
		return "", err
	}
	status, err := mailbox.StatusOf(r, workerID)
	if err != nil || !status.Enabled {
		return "", err
	}
	if lost, err := jobs.Interrupted(r, workerID); err != nil || lost >= lostJobs {
		return "its jobs keep being cut short by a crash", err
	}
	if expected, err := jobs.Expected(r, workerID); err != nil || expected || status.State != mailbox.Idle || w.sinceStep < idleLimit {
		return "", err
	}
	if awaited, err := expect.News(r, workerID); err != nil || awaited {
		return "", err
	}
	return "it waits, but has no job or approval that could wake it", nil
}

// tellOfOldMail passes over agents that are paused: the owner knows of those.
func (d *Watchdog) tellOfOldMail(ctx context.Context) error {
	oldest, err := mailbox.Oldest(d.DB.Read(ctx), ageLimit)
	if err != nil || oldest.ID == "" {
		return err
	}
	status, err := mailbox.StatusOf(d.DB.Read(ctx), oldest.Agent)
	if err != nil {
		return err
	}
	who, why := "the Router", cmp.Or(status.Problem, "other work is ahead of it; workers under [limits] sets how many run at once")
	if status.IsWorker() {
		who = status.ID
	}
	return d.DB.Write(ctx, func(tx *store.Tx) error {
		today := time.Now().UTC().Format(time.DateOnly)
		return outbox.TellOwner(tx, Stuck, who+today, "%s has waited over half an hour for %s: %s", oldest.ID, who, why)
	})
}
