package agent

import (
	"context"
	"fmt"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// errResting ends a holder's work with its call still open. Whoever claims the agent next runs the call again.
var errResting = fmt.Errorf("%w: it rests until its call can answer", mailbox.ErrLost)

// Mail reports whether a waking Trigger lies unread.
type Mail func() (bool, error)

// Await is [Call.Commit] for a result that may not be there yet. Until try is
// ready, the agent rests as a row, with no goroutine and no slot. It is tried
// again on [mailbox.Rouse], and must be ready once it is told that there is mail.
func (c *Call) Await(ctx context.Context, try func(*store.Tx, Mail) (_ Result, ready bool, _ error)) (Result, error) {
	var result Result
	var ready bool
	var finished window.Call
	err := c.Write(ctx, func(tx *store.Tx) (err error) {
		result, ready, err = try(tx, func() (bool, error) {
			status, err := mailbox.StatusOf(tx, c.Agent.ID)
			return status.HasMail(), err
		})
		switch {
		case err != nil:
		case ready:
			finished, err = c.finish(tx, result)
		default:
			_, err = c.holder.Conclude(tx, false, c.holder.Reminder)
		}
		return err
	})
	if err != nil {
		return result, err
	}
	if !ready {
		return Result{}, errResting
	}
	*c.stored = finished
	return result, nil
}
