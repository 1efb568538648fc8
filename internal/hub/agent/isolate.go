package agent

import (
	"cmp"
	"context"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// isolate deals with a step that keeps failing, so that nothing deafens an
// agent. It first tries a fresh conversation and one entry at a time, then sets
// the entry aside for the owner, and gives the turn up only if there is none.
func (h *holder) isolate(ctx context.Context) error {
	cause := cmp.Or(h.problem, "Earshot stopped each time that it tried")
	err := h.write(ctx, func(tx *store.Tx) error {
		open, err := loadSteps(tx, lastStepUnconcluded, h.ID)
		switch {
		case err != nil:
		case len(open) > 0:
			err = h.abandon(tx, open[0].ID, cause)
		case !h.singly():
			err = tx.Exec(`UPDATE agents SET conversation = '', singly_until = $2 WHERE id = $1`, h.ID, max(h.lastSeq, h.readSeq+1))
		default:
			err = h.setAside(tx, cause)
		}
		if err != nil {
			return err
		}
		return tx.Exec(`UPDATE agents SET strikes = 1, problem = '' WHERE id = $1`, h.ID)
	})
	h.problem = ""
	return cmp.Or(err, ErrAgain)
}

// abandon answers the call that cannot be finished, and never runs it again.
func (h *holder) abandon(tx *store.Tx, stepID, cause string) error {
	// No call waits for its command any more, so that one's end must come as an event.
	if err := tx.Exec(`UPDATE jobs SET awaited = FALSE WHERE worker_id = $1 AND ended IS NULL`, h.ID); err != nil {
		return err
	}
	answered, err := tx.Changed(`UPDATE calls SET done = TRUE, is_error = TRUE, result = $2
		WHERE step_id = $1 AND seq = (SELECT MIN(seq) FROM calls WHERE step_id = $1 AND NOT done)`,
		stepID, "The outcome of this call is unknown ("+cause+"). Check what happened before you try it again.")
	if answered || err != nil {
		return err
	}
	return tx.Exec(`UPDATE steps SET concluded = TRUE WHERE id = $1`, stepID)
}

func (h *holder) setAside(tx *store.Tx, cause string) error {
	entries, err := h.unread(tx, 1)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		if err := tx.Exec(`UPDATE agents SET mid_turn = FALSE, singly_until = 0, conversation = '', nudge = '' WHERE id = $1`, h.ID); err != nil {
			return err
		}
		return h.role.GiveUp(tx, h.Agent, cause)
	}
	culprit := entries[0]
	if err := mailbox.Settle(tx, culprit, record.Decision{Action: record.SetAside}); err != nil {
		return err
	}
	// A Worker goes on with its task; the Router has none but its mailbox.
	err = tx.Exec(`UPDATE agents SET read_seq = $2, mid_turn = mid_turn OR $3, conversation = '' WHERE id = $1`,
		h.ID, culprit.Position, h.Role == mailbox.WorkerRole)
	if err != nil {
		return err
	}
	return outbox.TellOwner(tx, outbox.Unhandled, culprit.ID, "%s was set aside, because every try at it failed: %s. "+
		"`earshot recall %s` shows it; send it again in other words if it still matters.", culprit.ID, cause, culprit.ID)
}
