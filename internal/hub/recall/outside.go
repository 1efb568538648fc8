package recall

import (
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
)

// Exposed reports whether an agent may have had a stranger's words before it in
// a step. A Worker is marked for good. The Router lives for ever, so it is
// exposed only until those words have left its window.
func Exposed(r store.Reader, stepID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM steps s WHERE s.id = $1 AND (
		EXISTS (SELECT 1 FROM workers w WHERE w.id = s.agent_id AND w.outside) OR
		EXISTS (SELECT 1 FROM outside_reads o WHERE o.agent_id = s.agent_id AND o.step_seq <= s.seq
			AND o.step_seq >= (SELECT MIN(seq) FROM steps WHERE conversation_id = s.conversation_id) - $2))`, stepID, agent.RecapSteps)
}

// expose records that an agent recalled a stranger's words in a step.
func expose(tx *store.Tx, agentID, stepID string) error {
	err := tx.Exec(`INSERT INTO outside_reads (agent_id, step_seq) SELECT agent_id, seq FROM steps WHERE id = $1 ON CONFLICT DO NOTHING`, stepID)
	if err != nil {
		return err
	}
	return crew.MarkOutside(tx, agentID)
}

func markedWorker(r store.Reader, id string) (bool, error) {
	return store.Optional[bool](r, `SELECT outside FROM workers WHERE id = $1`, id)
}
