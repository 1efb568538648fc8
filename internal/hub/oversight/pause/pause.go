// Package pause holds all agents, or one Worker, and lets them go on.
//
// A pause loses nothing: events are still stored and queued, and jobs that have
// started run to their end. Resuming also lifts a cap that holds work up.
package pause

import (
	"context"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	setting    = "paused"
	everything = mailbox.Paused + "all"
)

// InForce reports whether everything is paused.
func InForce(r store.Reader) (bool, error) {
	value, err := store.Setting(r, setting)
	return value != "", err
}

// Wrap keeps a role from taking a step while everything is paused.
func Wrap(db *store.DB, role agent.Role) agent.Role {
	return agent.Rebrief(role, func(ctx context.Context, a agent.Agent) (agent.Brief, error) {
		paused, err := InForce(db.Read(ctx))
		if paused {
			err = &agent.Wait{For: everything, Problem: "Earshot is paused; `earshot resume` goes on", Until: 24 * time.Hour, Urgent: true, Routine: true}
		}
		if err != nil {
			return agent.Brief{}, err
		}
		return role.Brief(ctx, a)
	})
}

// All pauses every agent, and cuts short the steps that are under way.
func All(tx *store.Tx) error {
	if err := store.SaveSetting(tx, setting, "true"); err != nil {
		return err
	}
	tx.Hint(mailbox.Topic)
	return tx.Exec(`UPDATE agents SET epoch = epoch + 1, lease_until = 0, strikes = 0 WHERE lease_until > 0`)
}

// ResumeAll ends a pause of everything. If there was none, it allows as much
// again under each daily or total cap that holds an agent up.
func ResumeAll(tx *store.Tx) error {
	paused, err := InForce(tx)
	if err != nil {
		return err
	}
	if paused {
		if err := store.SaveSetting(tx, setting, ""); err != nil {
			return err
		}
		return release(tx, everything)
	}
	caps, err := store.Column[string](tx, `SELECT DISTINCT waiting_for FROM agents
		WHERE enabled AND (mid_turn OR wake_seq > read_seq) AND waiting_for LIKE $1 AND waiting_for <> $2 || id`, spend.AtCap+"%", spend.AtCap)
	for i := 0; i < len(caps) && err == nil; i++ {
		err = extend(tx, caps[i])
	}
	return err
}

// Worker pauses one Worker. The reason says who did, and why.
func Worker(tx *store.Tx, w record.Worker, reason string) error {
	if !w.State.Live() {
		return record.Refuse(record.ErrConflict, "%s is %s, so there is nothing to pause", w.ID, w.State)
	}
	if err := mailbox.Disable(tx, w.ID); err != nil {
		return err
	}
	problem := record.Line("paused "+reason, 400) + "; `earshot resume " + w.ID + "` goes on"
	if err := tx.Exec(`UPDATE agents SET problem = $2, strikes = 0 WHERE id = $1`, w.ID, problem); err != nil {
		return err
	}
	return store.Announce(tx, w.ID, w.ThreadID, w.PrivateTo)
}

// ResumeWorker lets a paused Worker go on, with as much again under its own cap
// if that is what held it.
func ResumeWorker(tx *store.Tx, w record.Worker) error {
	waitingFor, err := store.Value[string](tx, `SELECT CASE WHEN enabled THEN waiting_for ELSE '' END FROM agents WHERE id = $1`, w.ID)
	switch {
	case err != nil:
	case w.State != record.WorkerPaused:
		err = record.Refuse(record.ErrConflict, "%s is %s, not paused", w.ID, w.State)
	case waitingFor == spend.AtCap+w.ID:
		err = extend(tx, waitingFor)
	case waitingFor != "":
		err = record.Refuse(record.ErrConflict, "%s is paused with all other work; `earshot resume` goes on", w.ID)
	default:
		tx.Hint(mailbox.Topic)
		err = tx.Exec(`UPDATE agents SET enabled = TRUE, problem = '', due_at = 0, not_before = 0 WHERE id = $1`, w.ID)
	}
	if err != nil {
		return err
	}
	return store.Announce(tx, w.ID, w.ThreadID, w.PrivateTo)
}

func extend(tx *store.Tx, waitingFor string) error {
	if err := spend.Extend(tx, strings.TrimPrefix(waitingFor, spend.AtCap)); err != nil {
		return err
	}
	return release(tx, waitingFor)
}

func release(tx *store.Tx, waitingFor string) error {
	if err := mailbox.Release(tx, waitingFor); err != nil {
		return err
	}
	return tx.Exec(`UPDATE agents SET waiting_for = '', problem = '' WHERE enabled AND waiting_for = $1`, waitingFor)
}
