package agent

import (
	"slices"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A past is what a fresh conversation is told of those before it. It is read from the
// steps that made the calls, never from a copy, so it survives any number of spills
// and has nothing that was forgotten since.
type past struct {
	earlier []window.Step
	turn    window.Underway
	// exposes says that it has outside content which [Exposed] may no longer reach.
	exposes bool
}

func (h *holder) past(r store.Reader, p prompt, style window.Style, room window.Room) (was past, err error) {
	open, err := h.unanswered(r)
	if err != nil {
		return was, err
	}
	length := 0
	for _, e := range open {
		length = max(length, e.Steps)
	}
	steps, exposed, err := h.recap(r, max(length, window.RecapSteps))
	// A step that keeps failing may do so because of what the turn has read.
	if err != nil || h.Singly() {
		return past{earlier: steps, exposes: exposed && length > window.RecapSteps}, err
	}
	if h.IsWorker() {
		length = atHand(steps, room)
	}
	first := max(len(steps)-length, 0)
	was = past{earlier: steps[:first], turn: window.Underway{Style: style, Steps: steps[first:]}}
	if length == 0 {
		return was, nil
	}
	was.exposes = exposed && length > window.RecapSteps || slices.ContainsFunc(open, exposes)
	// A note may quote what was forgotten.
	for i := range open {
		if h.IsWorker() || slices.ContainsFunc(steps, func(s window.Step) bool { return s.Forgotten }) {
			open[i].Note = ""
		}
	}
	was.turn.Asked, err = h.items(r, open, window.Conversation{Steps: []window.Step{p.step}})
	return was, err
}

// unanswered returns what the Router has yet to decide on, or the message that a Worker got last, unless its task stands for that.
func (h *holder) unanswered(r store.Reader) ([]mailbox.Entry, error) {
	if !h.IsWorker() {
		open, err := mailbox.Undecided(r, h.ID)
		return open[:min(len(open), maxBatch)], err
	}
	asks, err := mailbox.Asks(r, h.ID, "", 2)
	if len(asks) < 2 || asks[0].Kind != record.KindMessage {
		return nil, err
	}
	return asks[:1], err
}

// atHand counts the steps whose results a Worker keeps. Its turn has no bound, so
// beside the last, which it has not seen, they are those that fit in a recap's share.
func atHand(steps []window.Step, room window.Room) (count int) {
	tokens := room.Opening() / 2
	for _, step := range slices.Backward(steps) {
		for _, call := range step.Calls {
			tokens -= window.Tokens(call.Result) + window.Tokens(call.Request.Arguments)
		}
		if step.Forgotten || len(step.Calls) == 0 || step.Has(window.End) || count > 0 && tokens < 0 {
			break
		}
		count++
	}
	return count
}
