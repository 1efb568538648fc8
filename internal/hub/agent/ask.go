package agent

import (
	"cmp"
	"context"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
)

// An answer is what a model call gave and took.
type answer struct {
	model.Answer
	model   *model.Model
	latency time.Duration
}

// ask makes the step's one model call. When the provider refuses the history
// itself, it arranges a spill and has the step tried again at once.
func (h *holder) ask(ctx context.Context, brief Brief, p prompt) (answer, error) {
	req := p.conversation.Request(p.step)
	req.Tokens = p.conversation.Size(p.step)
	if !h.IsWorker() {
		// After a look-up, the reply is for the Thread of the step before.
		if p.batch.waking > 0 {
			h.answering = p.batch.threadID
		}
		req.OnText, req.OnArguments = h.Drafts.begin(h.Agent, h.answering)
		defer h.Drafts.end(h.Agent)
	}
	began := time.Now()
	got, err := brief.Model.Complete(ctx, req)
	switch model.FaultOf(err) {
	case model.Overflow:
		err = h.shrink(ctx, brief, p, err)
	case model.StaleHistory:
		if p.frozen == nil {
			err = h.spill(ctx, h.LearntModel, h.LearntBudget)
		}
	}
	return answer{got, brief.Model, time.Since(began)}, err
}

// shrink learns from an overflow that the model takes less than the budget.
func (h *holder) shrink(ctx context.Context, brief Brief, p prompt, overflow error) error {
	floor := p.conversation.Fixed() + window.MinRoom
	if p.frozen != nil && h.budget(brief) <= floor {
		return &model.Error{Fault: model.Setup, Message: brief.Model.Name +
			" cannot hold even the shortest prompt; give it a larger context, or choose another model: " + overflow.Error()}
	}
	return h.spill(ctx, brief.Model.Name, max(min(p.conversation.Size(p.step), h.budget(brief))*4/5, floor))
}

func (h *holder) spill(ctx context.Context, learntModel string, learntBudget int) error {
	return cmp.Or(h.write(ctx, func(tx *store.Tx) error { return h.Spill(tx, learntModel, learntBudget) }), ErrAgain)
}
