package agent

import (
	"cmp"
	"context"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// A holder runs one agent for as long as it has the lease.
type holder struct {
	*Scheduler
	// Status is as it was at the start of the step.
	mailbox.Status
	role Role
	// answering is the Thread that the Router's draft is for, if that is clear.
	answering string
}

// refresh reads the agent's row, and deals first with a step that keeps failing.
func (h *holder) refresh(ctx context.Context) error {
	status, err := mailbox.StatusOf(h.DB.Read(ctx), h.ID)
	if err != nil || status.Epoch != h.Epoch {
		return cmp.Or(err, mailbox.ErrLost)
	}
	if h.Status = status; h.Strikes > maxStrikes {
		return h.isolate(ctx)
	}
	return nil
}

// brief is the role's, with its model wrapped.
func (h *holder) brief(ctx context.Context) (Brief, error) {
	brief, err := h.role.Brief(ctx, h.Agent)
	if err != nil {
		return brief, err
	}
	for _, wrap := range h.Wrappers {
		if brief.Model, err = wrap(ctx, h.Agent, brief.Model); err != nil {
			return brief, err
		}
	}
	return brief, nil
}

// write commits a change only if this is still the agent's holder.
func (h *holder) write(ctx context.Context, change func(*store.Tx) error) error {
	return Write(ctx, h.DB, h.Agent, change)
}

// Write commits a change unless the agent has been stopped or taken over.
func Write(ctx context.Context, db *store.DB, a Agent, change func(*store.Tx) error) error {
	return db.Write(ctx, func(tx *store.Tx) error {
		if err := a.Guard(tx); err != nil {
			return err
		}
		return change(tx)
	})
}

func (h *holder) conclude(ctx context.Context, step window.Step) (idle bool, err error) {
	step.Reminded = h.Reminder != ""
	err = h.write(ctx, func(tx *store.Tx) error {
		next, err := h.next(tx, step)
		if err != nil {
			return err
		}
		if err := concludeStep(tx, step.ID); err != nil {
			return err
		}
		idle, err = h.Conclude(tx, next.GoOn, next.Reminder)
		return err
	})
	return idle, err
}
