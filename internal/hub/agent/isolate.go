package agent

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

// isolate deals with a step that keeps failing, so that nothing deafens an
// agent. It first tries a fresh conversation and one entry at a time, then sets
// the entry aside for the owner, and gives the turn up only if there is none.
func (h *holder) isolate(ctx context.Context) error {
	cause := cmp.Or(h.Problem, "Earshot stopped each time that it tried")
	err := h.write(ctx, func(tx *store.Tx) error {
		open, err := loadSteps(tx, lastStepUnconcluded, h.ID)
		if err != nil {
			return err
		}
		if err := h.ClearStrikes(tx); err != nil {
			return err
		}
		switch {
		case len(open) > 0:
			return h.abandon(tx, open[0].ID, cause)
		case !h.Singly():
			return h.TakeSingly(tx)
		}
		return h.setAside(tx, cause)
	})
	h.Problem = ""
	return cmp.Or(err, ErrAgain)
}

// refused blames what a model has just been shown, if that is one thing, so that it is not asked again.
func (h *holder) refused(ctx context.Context, p prompt, refusal error) error {
	if h.IsWorker() && h.ReadSeq == 0 {
		return &Doomed{Cause: refusal.Error()}
	}
	if h.IsWorker() || p.batch.waking != 1 {
		return refusal
	}
	if open, err := mailbox.Undecided(h.DB.Read(ctx), h.ID); err != nil || len(open) > 0 {
		return cmp.Or(err, refusal)
	}
	return cmp.Or(h.write(ctx, func(tx *store.Tx) error {
		return errors.Join(h.ClearStrikes(tx), h.setAside(tx, refusal.Error()))
	}), ErrAgain)
}

// abandon answers the call that cannot be finished, and never runs it again.
func (h *holder) abandon(tx *store.Tx, stepID, cause string) error {
	if err := jobs.DetachAll(tx, h.ID); err != nil {
		return err
	}
	answered, err := tx.Changed(`UPDATE calls SET done = TRUE, is_error = TRUE, result = $2
		WHERE step_id = $1 AND seq = (SELECT MIN(seq) FROM calls WHERE step_id = $1 AND NOT done)`,
		stepID, "The outcome of this call is unknown ("+cause+"). Check what happened before you try it again.")
	if answered || err != nil {
		return err
	}
	return concludeStep(tx, stepID)
}

func (h *holder) setAside(tx *store.Tx, cause string) error {
	entries, err := mailbox.Unread(tx, h.Status, 1)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		if err := h.DropTurn(tx); err != nil {
			return err
		}
		return h.role.GiveUp(tx, h.Agent, cause)
	}
	culprit := entries[0]
	if err := h.SetAside(tx, culprit); err != nil {
		return err
	}
	return outbox.TellOwner(tx, outbox.Unhandled, culprit.ID, "%s was set aside: %s. "+
		"`earshot recall %s` shows it; send it again in other words if it still matters.", culprit.ID, strings.TrimSuffix(cause, "."), culprit.ID)
}
