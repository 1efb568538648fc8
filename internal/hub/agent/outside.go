package agent

import (
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Worker that reads outside content is marked for good. The Router lives for
// ever, so it is exposed only until the words have left its window. What either
// writes meanwhile is stored as second-hand: no agent is shown it in passing, and
// one that is given it, or recalls it, is exposed in turn.

// markNotice is shown to a marked Worker, once in a conversation.
const markNotice = "[Earshot: you have read outside content, so from now on using a credential, calling an MCP tool, publishing and " +
	"posting elsewhere each wait for a person's approval, and your Notes and lessons are only proposed.]"

// markUntold reports whether an agent is a marked Worker whose conversation has yet to say so.
func markUntold(r store.Reader, a Agent, conversation string) (bool, error) {
	if !a.IsWorker() {
		return false, nil
	}
	if marked, err := crew.Marked(r, a.ID); !marked || err != nil {
		return false, err
	}
	told, err := store.Optional[bool](r, `SELECT mark_told FROM conversations WHERE id = $1`, conversation)
	return !told, err
}

func markTold(tx *store.Tx, conversation string) error {
	return tx.Exec(`UPDATE conversations SET mark_told = TRUE WHERE id = $1`, conversation)
}

// tellOfMark returns what to add to the result of a call during which its Worker was marked.
func (c *Call) tellOfMark(tx *store.Tx) (string, error) {
	if untold, err := markUntold(tx, c.Agent, c.holder.Conversation); !untold || err != nil {
		return "", err
	}
	return "\n\n" + markNotice, markTold(tx, c.holder.Conversation)
}

// Expose records that an agent was given outside content in a step, and marks it if it is a Worker.
func Expose(tx *store.Tx, agentID, stepID string) error {
	err := tx.Exec(`INSERT INTO outside_reads (agent_id, step_seq) SELECT agent_id, seq FROM steps WHERE id = $1
		ON CONFLICT DO NOTHING`, stepID)
	if err != nil {
		return err
	}
	return crew.Mark(tx, agentID)
}

// Exposed reports whether an agent may have had outside content before it in a step.
func Exposed(r store.Reader, stepID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM steps s WHERE s.id = $1 AND (
		EXISTS (SELECT 1 FROM workers w WHERE w.id = s.agent_id AND w.outside) OR
		EXISTS (SELECT 1 FROM outside_reads o WHERE o.agent_id = s.agent_id AND o.step_seq <= s.seq
			AND o.step_seq >= (SELECT MIN(seq) FROM steps WHERE conversation_id = s.conversation_id) - $2))`, stepID, window.RecapSteps)
}

// exposes reports whether a waking entry shows its reader second-hand words. Of
// a report the Router is shown the summary, which has none of them.
func exposes(e mailbox.Entry) bool {
	return e.SecondHand && !e.Forgotten && e.Kind != record.KindReport
}

// recap returns the latest steps for a fresh conversation, and whether the Router read
// outside content in one. If it did not, they lose what it wrote while it was exposed.
func (h *holder) recap(r store.Reader, count int) (steps []window.Step, stillExposed bool, err error) {
	if steps, err = LatestSteps(r, h.ID, count); err != nil || h.IsWorker() {
		return steps, false, err
	}
	stillExposed, err = store.Exists(r, `SELECT 1 FROM outside_reads
		WHERE agent_id = $1 AND step_seq > (SELECT MAX(seq) FROM steps WHERE agent_id = $1) - $2`, h.ID, count)
	if stillExposed || err != nil {
		return steps, stillExposed, err
	}
	for i, step := range steps {
		exposed, err := Exposed(r, step.ID)
		if err != nil {
			return nil, false, err
		}
		if exposed {
			steps[i].Answer.Text = ""
			for j := range step.Calls {
				steps[i].Calls[j].Request.Arguments = ""
			}
		}
	}
	return steps, false, nil
}
