package agent

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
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
// itself, it arranges a spill and has the step tried again at once. When it may
// be refusing the step's new pictures, the step goes on without them.
func (h *holder) ask(ctx context.Context, brief Brief, p *prompt) (answer, error) {
	began := time.Now()
	got, err := h.complete(ctx, brief, *p)
	if why := h.picturesToBlame(*p, err); why != "" {
		slog.Warn("a model call with pictures failed; trying it without them", "agent", h.ID, "error", h.DB.Redact(err.Error()))
		p.step.Unseen(window.PictureIDs(p.step.Pictures), why)
		p.step.Pictures = nil
		got, err = h.complete(ctx, brief, *p)
	}
	err = settleDoubt(ctx, brief.Model, *p, err)
	switch fault := model.FaultOf(err); {
	case fault == model.Refused:
		err = h.refused(ctx, *p, err)
	// A limit on bytes that pictures have passed says nothing of the model's context.
	case fault == model.Overflow && len(p.step.Pictures)+len(p.conversation.Pictures()) == 0:
		err = h.shrink(ctx, brief, *p, err)
	case (fault == model.Overflow || fault == model.StaleHistory || fault == model.NoVision) && p.frozen == nil:
		err = h.spill(ctx, h.LearntModel, h.LearntBudget)
	}
	return answer{got, brief.Model, time.Since(began)}, err
}

func (h *holder) complete(ctx context.Context, brief Brief, p prompt) (model.Answer, error) {
	req := p.conversation.Request(p.step)
	req.Tokens = p.conversation.Size(p.step)
	if err := h.loadPictures(ctx, req); err != nil {
		return model.Answer{}, err
	}
	if !h.IsWorker() {
		// After a look-up, the reply is for the Thread of the step before.
		if p.batch.waking > 0 {
			h.answering = p.batch.threadID
		}
		req.OnText, req.OnArguments = h.Drafts.begin(h.Agent, h.answering)
		defer h.Drafts.end(h.Agent)
	}
	return h.answerOf(ctx, brief, p, req)
}

// lastingOutage is how many failed tries make it likelier that a picture crashes the server than that it is down.
const lastingOutage = 5

// picturesToBlame returns what to tell the model if the step is worth a try without
// its pictures. Providers refuse those in many words, and with any status.
func (h *holder) picturesToBlame(p prompt, err error) string {
	switch fault := model.FaultOf(err); {
	case len(p.step.Pictures) == 0:
		return ""
	case fault == model.NoVision:
		return window.NoVision
	case fault == model.Rejected, fault == model.Refused, fault == model.Setup,
		// A spill may make room for them, so that is tried first.
		(fault == model.Overflow || fault == model.StaleHistory) && p.frozen != nil,
		fault == model.Outage && h.Reason == mailbox.ForProvider && h.Delays >= lastingOutage:
		return window.Refused
	}
	return ""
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
