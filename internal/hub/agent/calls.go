package agent

import (
	"cmp"
	"context"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// maxCalls bounds the calls that one answer can have run.
const maxCalls = 50

// A Call is one use of a tool.
type Call struct {
	ID        string
	Step      string
	Agent     Agent
	Arguments string
	// Room is the most tokens of a result that the model is shown. A longer one
	// is cut, and can be recalled by the call's ID.
	Room int
	// Aside may be set by the tool, before its result is committed.
	Aside Aside

	holder *holder
	stored *window.Call
	// approved is what [Call.NeedApproval] let through.
	approved *approvals.Ask
}

// Fence ties a request to a runner to this call and its holder.
func (c *Call) Fence() link.Fence {
	return link.Fence{Worker: c.Agent.ID, Epoch: c.Agent.Epoch, Call: c.ID}
}

// Write commits a change if the agent is still this holder's. It runs again if
// the call does, so the change must be harmless to repeat.
func (c *Call) Write(ctx context.Context, change func(*store.Tx) error) error {
	return c.holder.write(ctx, change)
}

// Commit makes an effect and records its result in one transaction, so that it
// happens exactly once. A tool returns what Commit returns.
func (c *Call) Commit(ctx context.Context, effect func(*store.Tx) (Result, error)) (Result, error) {
	return c.Await(ctx, func(tx *store.Tx, _ Mail) (Result, bool, error) {
		result, err := effect(tx)
		return result, true, err
	})
}

func (c *Call) finish(tx *store.Tx, result Result) (window.Call, error) {
	finished, whole := *c.stored, tx.Redact(cmp.Or(strings.TrimRight(result.Text, " \n"), "(nothing)"))
	finished.Done, finished.IsError, finished.Turn = true, result.IsError, result.Turn
	if finished.Result = window.Excerpt(whole, c.ID, c.Room); finished.Result == whole {
		whole = ""
	}
	if err := c.spendApproval(tx, result); err != nil {
		return finished, err
	}
	aside, err := c.tellAside(tx)
	if err != nil {
		return finished, err
	}
	notice, err := c.tellOfMark(tx)
	if err != nil {
		return finished, err
	}
	finished.Result += aside + notice
	err = tx.Exec(`UPDATE calls SET done = TRUE, result = $2, full_result = $3, is_error = $4, turn = $5 WHERE id = $1`,
		c.ID, finished.Result, whole, finished.IsError, finished.Turn)
	if err != nil {
		return finished, err
	}
	if err := store.AddLinks(tx, c.ID, store.Shows, result.Pictures...); err != nil {
		return finished, err
	}
	return finished, markShown(tx, c.Step, cmp.Or(whole, finished.Result))
}

// Answer is [Call.Commit] for an effect whose result is a fixed text.
func (c *Call) Answer(ctx context.Context, text string, effect func(*store.Tx) error) (Result, error) {
	return c.Commit(ctx, func(tx *store.Tx) (Result, error) { return Result{Text: text}, effect(tx) })
}

// runCalls runs, in order, those of a step's calls that have no result yet.
func (h *holder) runCalls(ctx context.Context, brief Brief, step *window.Step) error {
	if len(step.Calls) == 0 {
		return nil
	}
	fresh, _, err := freeze(brief)
	if err != nil {
		return err
	}
	room, err := h.room(h.DB.Read(ctx), brief, fresh)
	if err != nil {
		return err
	}
	for i := range step.Calls {
		stored := &step.Calls[i]
		if stored.Done {
			continue
		}
		call := &Call{stored.ID, step.ID, h.Agent, stored.Request.Arguments, room.Result(), Aside{}, h, stored, nil}
		result, err := run(ctx, brief.Tools, step, i, call)
		if record.Refused(err) {
			result = Result{Text: err.Error(), IsError: true}
		} else if err != nil {
			return err
		}
		if stored.Done {
			continue
		}
		if _, err := call.Commit(ctx, func(*store.Tx) (Result, error) { return result, nil }); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, tools []Tool, step *window.Step, i int, call *Call) (Result, error) {
	switch {
	case step.Cut:
		return Result{}, record.Invalid("not run: your answer hit the output limit, so this call may be incomplete; try again in smaller pieces")
	case isAttempt(*step):
		return Result{}, record.Invalid(attemptRefusal)
	case isSealed(*step):
		return Result{}, record.Conflict("its outcome is unknown: Earshot stopped, and can no longer read this call's arguments; " +
			"make it again if it is still needed")
	case step.Has(window.End):
		return Result{}, record.Invalid("not run: an earlier call ended your turn")
	case step.Has(window.Interrupted):
		return Result{}, record.Invalid("not run: something new came while an earlier call waited; read it, and call again if need be")
	case i >= maxCalls:
		return Result{}, record.Refuse(record.ErrTooMany, "not run: at most %d calls are run from one answer", maxCalls)
	}
	var names []string
	for _, tool := range tools {
		if tool.Name == step.Calls[i].Request.Name {
			return tool.Run(ctx, call)
		}
		names = append(names, tool.Name)
	}
	return Result{}, record.Invalid("there is no tool %q; use one of: %s",
		record.Line(step.Calls[i].Request.Name, 64), strings.Join(names, ", "))
}
