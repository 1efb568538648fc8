package mailbox

import (
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// What a holder records of a running agent within a step.

// Advance records that a step in a conversation has shown the agent its mailbox
// up to a position, and the Notes up to a revision.
func (a Agent) Advance(tx *store.Tx, conversation string, position, notesRevision int64) error {
	// A Worker owes no decision: to have read an entry closes it.
	if a.IsWorker() {
		if err := tx.Exec(`UPDATE mailbox SET pending = FALSE WHERE agent_id = $1 AND pending AND seq <= $2`, a.ID, position); err != nil {
			return err
		}
	}
	return tx.Exec(`UPDATE agents SET conversation = $2, read_seq = $3, notes_revision = $4, mid_turn = TRUE WHERE id = $1`,
		a.ID, conversation, position, notesRevision)
}

// Spill has the next step open a fresh conversation, within a budget that one model has been found to need.
func (a Agent) Spill(tx *store.Tx, learntModel string, learntBudget int) error {
	return tx.Exec(`UPDATE agents SET conversation = '', learnt_model = $2, learnt_budget = $3 WHERE id = $1`, a.ID, learntModel, learntBudget)
}

// TakeSingly has the agent take one entry at a time, in a fresh conversation, until it is past those that it has now.
func (s Status) TakeSingly(tx *store.Tx) error {
	return tx.Exec(`UPDATE agents SET conversation = '', singly_until = $2 WHERE id = $1`, s.ID, max(s.LastSeq, s.ReadSeq+1))
}

// SetAside moves the cursor past an entry that no step survives. A Worker goes on
// with its task; the Router has none but its mailbox.
func (a Agent) SetAside(tx *store.Tx, e Entry) error {
	if err := Decide(tx, e, record.Decision{Action: record.SetAside}); err != nil {
		return err
	}
	return tx.Exec(`UPDATE agents SET read_seq = $2, mid_turn = mid_turn OR $3, conversation = '' WHERE id = $1`,
		a.ID, e.Position, a.IsWorker())
}

// DropTurn ends a turn that cannot go on.
func (a Agent) DropTurn(tx *store.Tx) error {
	return tx.Exec(`UPDATE agents SET mid_turn = FALSE, singly_until = 0, conversation = '', nudge = '' WHERE id = $1`, a.ID)
}

// ClearStrikes leaves the one strike of the present try.
func (a Agent) ClearStrikes(tx *store.Tx) error {
	return tx.Exec(`UPDATE agents SET strikes = 1, problem = '' WHERE id = $1`, a.ID)
}

// Reserve records the most that the agent's model call can cost, and reports
// whether that is a change. It counts for as long as the agent runs.
func (a Agent) Reserve(tx *store.Tx, cost float64, tokens int64) (bool, error) {
	return tx.Changed(`UPDATE agents SET reserved_cost = $2, reserved_tokens = $3
		WHERE id = $1 AND (reserved_cost <> $2 OR reserved_tokens <> $3)`, a.ID, cost, tokens)
}

// ReservedByOthers sums up what all other agents have reserved.
func (a Agent) ReservedByOthers(r store.Reader) (cost float64, tokens int64, err error) {
	err = store.Scan(r, []any{&cost, &tokens}, `SELECT COALESCE(SUM(reserved_cost), 0), COALESCE(SUM(reserved_tokens), 0)
		FROM agents a WHERE `+IsRunning+` AND id <> $1`, a.ID)
	return cost, tokens, err
}
