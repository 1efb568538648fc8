package mailbox

import (
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Status is an agent's row at one moment.
type Status struct {
	Agent
	State   State
	Enabled bool
	// Reason is what it waits for, and Problem says that to people.
	Reason  Reason
	Problem string
	// Delays counts the waits in a row, and Strikes the tries at its present step.
	Delays, Strikes int
	// The positions of its last entry, its last waking one and its cursor.
	LastSeq, WakeSeq, ReadSeq int64
	// SinglyUntil is the position up to which it takes one entry at a time.
	SinglyUntil int64
	// Conversation is empty if the next step opens one. It has been shown the Notes up to NotesRevision.
	Conversation  string
	NotesRevision int64
	// Reminder is what its role has it told in the present step.
	Reminder string
	// LearntBudget is one below the configured, learnt from an overflow of LearntModel.
	LearntModel  string
	LearntBudget int
}

// StatusOf returns an agent's status, which is zero if it has no mailbox.
func StatusOf(r store.Reader, agentID string) (s Status, err error) {
	err = store.Scan(r, []any{
		&s.ID, &s.Role, &s.Epoch, &s.Viewer, &s.State, &s.Enabled, &s.Reason, &s.Problem, &s.Delays, &s.Strikes, &s.LastSeq, &s.WakeSeq,
		&s.ReadSeq, &s.SinglyUntil, &s.Conversation, &s.NotesRevision, &s.Reminder, &s.LearntModel, &s.LearntBudget,
	}, `SELECT id, role, epoch, private_to, `+StateColumn+`, enabled, waiting_for, problem, delays, strikes, last_seq, wake_seq,
		read_seq, singly_until, conversation, notes_revision, nudge, learnt_model, learnt_budget FROM agents a WHERE id = $1`, agentID)
	return s, err
}

// HasMail reports whether a waking entry lies past the cursor.
func (s Status) HasMail() bool { return s.WakeSeq > s.ReadSeq }

// Singly reports whether the agent is taking one entry at a time, to find a culprit.
func (s Status) Singly() bool { return s.SinglyUntil > s.ReadSeq }

// AnyWaits reports whether some agent is held up for a reason, and not yet due for another try.
func AnyWaits(r store.Reader, reason Reason) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM agents WHERE `+runnable+` AND waiting_for = $1 AND due_at > now_ms()`, reason)
}

// A Candidate is an agent with something to do.
type Candidate struct {
	Agent
	Running bool
	// ReadyIn is how long until it may be claimed.
	ReadyIn time.Duration
}

// Candidates puts agents that are under way before Workers that have yet to
// begin, so that a word to a waiting Worker is not stuck behind the queue.
func Candidates(r store.Reader) ([]Candidate, error) {
	return store.All(r, func(row store.Row) (c Candidate, err error) {
		var lease, notBefore, due, now int64
		err = row.Scan(&c.ID, &c.Role, &c.Viewer, &c.Epoch, &lease, &notBefore, &due, &now)
		c.Running, c.ReadyIn = lease > now, time.Duration(max(lease, notBefore, due)-now)*time.Millisecond
		return c, err
	}, `SELECT id, role, private_to, epoch, lease_until, not_before, CASE WHEN wake_seq > tried_seq THEN 0 ELSE due_at END, now_ms()
		FROM agents WHERE `+runnable+` ORDER BY read_seq = 0, runnable_since`)
}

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
	err = store.Scan(r, []any{&cost, &tokens}, othersReserved, a.ID)
	return cost, tokens, err
}

// ReservedAmong is [Agent.ReservedByOthers] for the agents that some SQL selects with the argument $2.
func (a Agent) ReservedAmong(r store.Reader, ids string, arg any) (cost float64, tokens int64, err error) {
	err = store.Scan(r, []any{&cost, &tokens}, othersReserved+` AND id IN `+ids, a.ID, arg)
	return cost, tokens, err
}

const othersReserved = `SELECT COALESCE(SUM(reserved_cost), 0), COALESCE(SUM(reserved_tokens), 0)
	FROM agents a WHERE ` + IsRunning + ` AND id <> $1`
