// Package pause holds all agents, and lets them or one Worker go on.
//
// A pause loses nothing: events are still stored and queued, and jobs that have
// started run to their end. Resuming also lifts a cap that holds work up.
package pause

import (
	"cmp"
	"context"
	"errors"
	"time"

	"earshot/internal/config"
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

// Meter returns a meter that holds the calls which no agent makes while everything is paused.
func Meter(db *store.DB, cfg *config.Live) *spend.Meter {
	return &spend.Meter{DB: db, Config: cfg, Paused: InForce}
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

// ResumeWorker undoes [crew.Pause], or allows a Worker's tree as much again under its cap if that holds any of it.
func ResumeWorker(tx *store.Tx, w record.Worker) error {
	status, err := mailbox.StatusOf(tx, w.ID)
	if err != nil {
		return err
	}
	if !status.Enabled {
		return crew.Resume(tx, w)
	}
	root := cmp.Or(w.Root, w.ID)
	capped, err := atCap(tx, root)
	switch {
	case err != nil:
		return err
	case len(capped) > 0:
		return errors.Join(spend.Extend(tx, root), store.ForEach(capped, func(w record.Worker) error { return crew.Resume(tx, w) }))
	case w.State == record.WorkerPaused:
		return record.Conflict("%s is paused with all other work; `earshot resume` goes on", w.ID)
	}
	return crew.Resume(tx, w)
}

// atCap returns the Workers of a tree that its cap holds.
func atCap(r store.Reader, root string) (capped []record.Worker, _ error) {
	tree, err := crew.Tree(r, root)
	if err != nil {
		return nil, err
	}
	for _, w := range tree {
		status, err := mailbox.StatusOf(r, w.ID)
		if err != nil {
			return nil, err
		}
		if w.State == record.WorkerPaused && status.Enabled && status.Reason == mailbox.AtWorkerCap {
			capped = append(capped, w)
		}
	}
	return capped, nil
}
