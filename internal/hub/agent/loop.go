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
		for _, check := range h.Checks {
			if err := check(ctx, h.Agent); err != nil {
				return err
			}
		}
		brief, err := h.brief(ctx)
		if err != nil {
			return err
		}
		step, err := h.think(ctx, brief)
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
// mailbox's new cursor. A step that was recorded and then cut short is finished,
// not asked again.
func (h *holder) think(ctx context.Context, brief Brief) (window.Step, error) {
	if step, err := h.unconcluded(ctx); step.ID != "" || err != nil {
		return step, err
	}
	prompt, err := h.compose(ctx, brief)
	if err != nil {
		return window.Step{}, err
	}
	answer, err := h.ask(ctx, brief, &prompt)
	if err != nil {
		return window.Step{}, err
	}
	return h.record(ctx, prompt, answer)
}
