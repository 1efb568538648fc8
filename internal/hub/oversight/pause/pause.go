// Package pause holds all agents, and lets them or one Worker go on.
//
// A pause loses nothing: events are still stored and queued, and jobs that have
// started run to their end. Resuming also lifts a cap that holds work up.
package pause

import (
	"context"
	"errors"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const setting = "paused"

// InForce reports whether everything is paused.
func InForce(r store.Reader) (bool, error) {
	value, err := store.Setting(r, setting)
	return value != "", err
}

// Check returns the [agent.Check] that lets no step begin while everything is paused.
func Check(db *store.DB) agent.Check {
	return func(ctx context.Context, _ agent.Agent) error {
		if paused, err := InForce(db.Read(ctx)); err != nil || !paused {
			return err
		}
		const problem = "Earshot is paused; `earshot resume` goes on"
		return &agent.Wait{For: mailbox.AtPause, Problem: problem, Until: 24 * time.Hour, Urgent: true, Routine: true}
	}
}

// All pauses every agent, and cuts short the steps that are under way.
func All(tx *store.Tx) error {
	return errors.Join(store.SaveSetting(tx, setting, "true"), mailbox.InterruptAll(tx))
}

// ResumeAll ends a pause of everything. If there was none, it allows as much
// again under each daily or total cap that holds an agent up.
func ResumeAll(tx *store.Tx) error {
	paused, err := InForce(tx)
	if err != nil {
		return err
	}
	if !paused {
		return spend.ExtendAll(tx)
	}
	return errors.Join(store.SaveSetting(tx, setting, ""), mailbox.ResumeAll(tx, mailbox.AtPause))
}

// ResumeWorker undoes [crew.Pause], or allows a Worker as much again under its own cap if that is what holds it.
func ResumeWorker(tx *store.Tx, w record.Worker) error {
	status, err := mailbox.StatusOf(tx, w.ID)
	switch {
	case err != nil:
		return err
	case w.State != record.WorkerPaused || !status.Enabled:
	case status.Reason != mailbox.AtWorkerCap:
		return record.Conflict("%s is paused with all other work; `earshot resume` goes on", w.ID)
	default:
		if err := spend.Extend(tx, w.ID); err != nil {
			return err
		}
	}
	return crew.Resume(tx, w)
}
