package agent

import (
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/mark"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// markNotice is shown to a marked Worker, once in a conversation.
const markNotice = "[Earshot: you have read outside content, so from now on using a credential, calling an MCP tool and publishing " +
	"each wait for a person's approval, and your Notes are only proposed.]"

// noticeDue reports whether the agent is a marked Worker that has yet to be told so.
func (h *holder) noticeDue(r store.Reader) (bool, error) {
	if h.Role != mailbox.WorkerRole || h.noticed {
		return false, nil
	}
	return mark.Has(r, h.ID)
}

// exposes reports whether a waking entry shows its reader second-hand words. Of
// a report the Router is shown the summary, which has none of them.
func exposes(e mailbox.Entry) bool {
	return e.SecondHand && !e.Forgotten && e.Kind != record.KindReport
}

// recap returns the steps that open a fresh conversation. If the Router is no
// longer exposed in it, they lose what it wrote while it was.
func (h *holder) recap(r store.Reader) ([]window.Step, error) {
	steps, err := LatestSteps(r, h.ID, window.RecapSteps)
	if err != nil || h.Role != mailbox.RouterRole {
		return steps, err
	}
	if exposed, err := mark.Lingers(r, h.ID); exposed || err != nil {
		return steps, err
	}
	for i, step := range steps {
		exposed, err := mark.Exposed(r, step.ID)
		if err != nil {
			return nil, err
		}
		if exposed {
			steps[i].Answer.Text = ""
			for j := range step.Calls {
				steps[i].Calls[j].Request.Arguments = ""
			}
		}
	}
	return steps, nil
}
