package agent

import (
	"context"

	"earshot/internal/hub/agent/window"
)

// work runs steps until the agent has nothing left to do. Whatever arrives
// during one step joins the next: that is all the batching there is.
func (h *holder) work(ctx context.Context) error {
	for {
		if err := h.refresh(ctx); err != nil {
			return err
		}
		brief, err := h.role.Brief(ctx, h.Agent)
		if err != nil {
			return err
		}
		// A step that was recorded and then cut short is finished, not asked again.
		step, err := h.unconcluded(ctx)
		if err == nil && step.ID == "" {
			step, err = h.think(ctx, brief)
		}
		if err != nil {
			return err
		}
		if err := h.runCalls(ctx, brief, &step); err != nil {
			return err
		}
		if idle, err := h.conclude(ctx, step); idle || err != nil {
			return err
		}
	}
}

// think shows the model what is new, and records its answer together with the
// mailbox's new cursor.
func (h *holder) think(ctx context.Context, brief Brief) (window.Step, error) {
	prompt, err := h.compose(ctx, brief)
	if err != nil {
		return window.Step{}, err
	}
	answer, err := h.ask(ctx, brief, prompt)
	if err != nil {
		return window.Step{}, err
	}
	return h.record(ctx, prompt, answer)
}
