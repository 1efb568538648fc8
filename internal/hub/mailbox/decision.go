package mailbox

import (
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Undecided returns the waking entries that an agent has read and not decided.
func Undecided(r store.Reader, agentID string) ([]Entry, error) {
	return entries(r, `m.agent_id = $1 AND m.pending AND m.seq <= (SELECT read_seq FROM agents WHERE id = $1) ORDER BY m.seq`, agentID)
}

// Postpone counts a step that left an entry undecided, and whether it earned a
// reminder.
func Postpone(tx *store.Tx, e Entry, reminded bool) error {
	return tx.Exec(`UPDATE mailbox SET steps = steps + 1, reminded = reminded OR $3 WHERE agent_id = $1 AND seq = $2`,
		e.Agent, e.Position, reminded)
}

// Decide closes an entry, and records what was decided for its Trigger.
func Decide(tx *store.Tx, e Entry, decisions ...record.Decision) error {
	for _, d := range decisions {
		err := tx.Exec(`INSERT INTO decisions (trigger_id, seq, action, worker_id, step_id)
			VALUES ($1, (SELECT COUNT(*) FROM decisions WHERE trigger_id = $1), $2, $3, $4)`, e.ID, d.Action, d.Worker, d.Step)
		if err != nil {
			return err
		}
	}
	// A note may quote a Worker's task, and forgetting that would not find it here.
	return tx.Exec(`UPDATE mailbox SET pending = FALSE, note = '' WHERE agent_id = $1 AND seq = $2`, e.Agent, e.Position)
}

// Decisions returns what was decided for a Trigger, in order.
func Decisions(r store.Reader, triggerID string) ([]record.Decision, error) {
	scan := store.Fields(func(d *record.Decision) []any { return []any{&d.Action, &d.Worker, &d.Step} })
	return store.All(r, scan, `SELECT action, worker_id, step_id FROM decisions WHERE trigger_id = $1 ORDER BY seq`, triggerID)
}

// Subjects returns the Triggers that a Router's step is about: those undecided, and those that it has decided.
func Subjects(r store.Reader, agentID, stepID string) ([]string, error) {
	return store.Column[string](r, `SELECT id FROM triggers WHERE NOT forgotten AND id IN (
		SELECT m.trigger_id FROM mailbox m JOIN agents a ON a.id = m.agent_id WHERE a.id = $1 AND m.pending AND m.seq <= a.read_seq
		UNION SELECT trigger_id FROM decisions WHERE step_id = $2 AND trigger_id IN (
			SELECT trigger_id FROM mailbox WHERE agent_id = $1 AND wake ORDER BY seq DESC LIMIT 1000))`, agentID, stepID)
}
