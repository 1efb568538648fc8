package mailbox

import (
	"time"

	"earshot/internal/hub/store"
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
