// Package mark records which agents have read outside content.
//
// A Worker is marked for good. The Router lives for ever, so it is exposed only
// until the words have left its window. What either writes meanwhile is stored
// as second-hand: no agent is shown it in passing, and one that is given it, or
// recalls it, is marked in turn.
package mark

import (
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
)

// Worker marks a Worker for good. An ID that is not a Worker's is passed over.
func Worker(tx *store.Tx, id string) error {
	marked, err := tx.Changed(`UPDATE workers SET outside = TRUE WHERE id = $1 AND NOT outside`, id)
	if marked {
		// The hint takes the mark to its runner at once, for the jobs that are running.
		tx.Hint(store.EventsTopic)
	}
	return err
}

// Has reports whether an ID is that of a marked Worker.
func Has(r store.Reader, id string) (bool, error) {
	return store.Optional[bool](r, `SELECT outside FROM workers WHERE id = $1`, id)
}

// Step records that an agent was given outside content in a step.
func Step(tx *store.Tx, agentID, stepID string) error {
	err := tx.Exec(`INSERT INTO outside_reads (agent_id, step_seq) SELECT agent_id, seq FROM steps WHERE id = $1 ON CONFLICT DO NOTHING`, stepID)
	if err != nil {
		return err
	}
	return Worker(tx, agentID)
}

// Exposed reports whether an agent may have had outside content before it in a step.
func Exposed(r store.Reader, stepID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM steps s WHERE s.id = $1 AND (
		EXISTS (SELECT 1 FROM workers w WHERE w.id = s.agent_id AND w.outside) OR
		EXISTS (SELECT 1 FROM outside_reads o WHERE o.agent_id = s.agent_id AND o.step_seq <= s.seq
			AND o.step_seq >= (SELECT MIN(seq) FROM steps WHERE conversation_id = s.conversation_id) - $2))`, stepID, window.RecapSteps)
}

// Lingers reports whether a conversation that an agent begins now is exposed from its start.
func Lingers(r store.Reader, agentID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM workers WHERE id = $1 AND outside UNION ALL SELECT 1 FROM outside_reads
		WHERE agent_id = $1 AND step_seq > (SELECT MAX(seq) FROM steps WHERE agent_id = $1) - $2`, agentID, window.RecapSteps)
}
