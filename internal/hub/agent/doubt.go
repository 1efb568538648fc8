package agent

import (
	"context"
	"errors"

	"earshot/internal/hub/model"
)

// settleDoubt finds out whether a failure lies in what was said, by sending the
// same prompt and tools with a conversation that nobody could object to. A wrong
// guess would set every message aside, or let one message hold up all the others.
func settleDoubt(ctx context.Context, m *model.Model, p prompt, err error) error {
	failed, ok := errors.AsType[*model.Error](err)
	if !ok || failed.Doubt == "" {
		return err
	}
	_, probeErr := m.Complete(ctx, model.Request{
		System: p.conversation.System, Tools: p.conversation.Tools,
		Messages: []model.Message{{Role: model.User, Text: "This is a test of the connection. Call no tool, and answer OK."}},
	})
	again, failedAgain := errors.AsType[*model.Error](probeErr)
	switch {
	case probeErr == nil:
		return &model.Error{Fault: model.Rejected, Message: failed.Doubt}
	case failedAgain && again.Fault == model.Setup:
		return again
	case failedAgain && again.Doubt != "":
		return &model.Error{Fault: model.Setup, Message: again.Doubt + " (a test message gets the same); " +
			"change what it names at the provider or under [providers], or choose another model"}
	case !failedAgain || again.Throttled:
		// No message is blamed until a cap or a rate limit lets the test through. Another failure of the test alone might never end.
		return probeErr
	}
	return err
}
