// Package mailbox is the queue in front of each agent.
//
// [Deliver] adds an entry in the caller's transaction, so a Trigger and its
// deliveries are stored together. An agent is runnable while a waking entry
// lies past its cursor.
package mailbox

import (
	"cmp"
	"errors"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Topic is hinted when an agent may have become runnable, or been stopped.
const Topic store.Topic = "agents"

// The roles that an agent can have.
const (
	RouterRole = "router"
	WorkerRole = "worker"
)

// Paused starts the name of any wait that only a person or a new day can end.
const Paused = "paused:"

// RouterID names the Router of one person's private Threads or, for nobody,
// the shared Router.
func RouterID(privateTo string) string {
	if privateTo == "" {
		return RouterRole
	}
	return RouterRole + ":" + privateTo
}

// Open gives an agent a mailbox, unless it has one.
func Open(tx *store.Tx, agentID, role, privateTo string) error {
	return tx.Exec(`INSERT INTO agents (id, role, private_to) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, agentID, role, privateTo)
}

var errNoMailbox = errors.New("the agent has no mailbox")

// Deliver puts a Trigger in an agent's mailbox. The note, if any, is shown to
// the agent beside it.
func Deliver(tx *store.Tx, agentID string, t record.Trigger, wake bool, note string) error {
	open, err := tx.Changed(`UPDATE agents SET last_seq = last_seq + 1,
			wake_seq = CASE WHEN $2 THEN last_seq + 1 ELSE wake_seq END,
			runnable_since = CASE WHEN mid_turn OR wake_seq > read_seq THEN runnable_since ELSE now_ms() END
		WHERE id = $1`, agentID, wake)
	if err != nil || !open {
		return cmp.Or(err, errNoMailbox)
	}
	if wake {
		tx.Hint(Topic)
	}
	// Only a person is owed an explanation for a long wait.
	explained := t.Kind != record.KindMessage
	return tx.Exec(`INSERT INTO mailbox (agent_id, seq, trigger_id, thread_id, wake, note, pending, explained, created)
		VALUES ($1, (SELECT last_seq FROM agents WHERE id = $1), $2, $3, $4, $5, $4, $6, now_ms())`, agentID, t.ID, t.ThreadID, wake, note, explained)
}

// ToRouter delivers a Trigger to the Router that may see it.
func ToRouter(tx *store.Tx, t record.Trigger, wake bool, note string) error {
	router := RouterID(t.PrivateTo)
	if err := Deliver(tx, router, t, wake, note); !errors.Is(err, errNoMailbox) {
		return err
	}
	if err := Open(tx, router, RouterRole, t.PrivateTo); err != nil {
		return err
	}
	return Deliver(tx, router, t, wake, note)
}

// An Entry is a waking Trigger in a mailbox.
type Entry struct {
	record.Trigger
	Agent    string
	Position int64
	Note     string
	// Steps counts those that have left it undecided.
	Steps    int
	Reminded bool
}

// EntryQuery selects what [ScanEntry] reads, from mailbox m and triggers t.
const EntryQuery = `SELECT m.agent_id, m.seq, m.note, m.steps, m.reminded, ` + store.TriggerColumns + `
	FROM mailbox m JOIN triggers t ON t.id = m.trigger_id `

// ScanEntry reads a row of [EntryQuery].
func ScanEntry(row store.Row) (e Entry, err error) {
	e.Trigger, err = store.ScanTrigger(store.Prefixed(row, &e.Agent, &e.Position, &e.Note, &e.Steps, &e.Reminded))
	return e, err
}

// Undecided returns the waking entries that an agent has read and not settled.
func Undecided(r store.Reader, agentID string) ([]Entry, error) {
	return store.All(r, ScanEntry, EntryQuery+`WHERE m.agent_id = $1 AND m.pending
		AND m.seq <= (SELECT read_seq FROM agents WHERE id = $1) ORDER BY m.seq`, agentID)
}

// Postpone counts a step that left an entry undecided, and whether it earned a
// reminder.
func Postpone(tx *store.Tx, e Entry, reminded bool) error {
	return tx.Exec(`UPDATE mailbox SET steps = steps + 1, reminded = reminded OR $3 WHERE agent_id = $1 AND seq = $2`,
		e.Agent, e.Position, reminded)
}

// Settle closes an entry, and records what was decided for its Trigger.
func Settle(tx *store.Tx, e Entry, decisions ...record.Decision) error {
	for _, d := range decisions {
		err := tx.Exec(`INSERT INTO decisions (trigger_id, seq, action, worker_id, step_id)
			VALUES ($1, (SELECT COUNT(*) FROM decisions WHERE trigger_id = $1), $2, $3, $4)`, e.ID, d.Action, d.Worker, d.Step)
		if err != nil {
			return err
		}
	}
	return tx.Exec(`UPDATE mailbox SET pending = FALSE WHERE agent_id = $1 AND seq = $2`, e.Agent, e.Position)
}

// Decisions returns what was decided for a Trigger, in order.
func Decisions(r store.Reader, triggerID string) ([]record.Decision, error) {
	return store.All(r, func(row store.Row) (record.Decision, error) {
		var d record.Decision
		err := row.Scan(&d.Action, &d.Worker, &d.Step)
		return d, err
	}, `SELECT action, worker_id, step_id FROM decisions WHERE trigger_id = $1 ORDER BY seq`, triggerID)
}

// Drain empties a mailbox and returns the waking entries that were in it.
func Drain(tx *store.Tx, agentID string) ([]Entry, error) {
	entries, err := store.All(tx, ScanEntry, EntryQuery+`WHERE m.agent_id = $1 AND m.pending ORDER BY m.seq`, agentID)
	if err != nil {
		return nil, err
	}
	if err := tx.Exec(`UPDATE mailbox SET pending = FALSE WHERE agent_id = $1 AND pending`, agentID); err != nil {
		return nil, err
	}
	return entries, tx.Exec(`UPDATE agents SET read_seq = last_seq WHERE id = $1`, agentID)
}

// Disable keeps an agent from running. Its holder, if it has one, can write no
// more and is told to let go.
func Disable(tx *store.Tx, agentID string) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET enabled = FALSE, epoch = epoch + 1, lease_until = 0, problem = '' WHERE id = $1`, agentID)
}

// Release lets the agents run at once that were held up waiting for one thing.
func Release(tx *store.Tx, waitingFor string) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET due_at = 0, not_before = 0
		WHERE enabled AND (mid_turn OR wake_seq > read_seq) AND waiting_for = $1`, waitingFor)
}

// Backlog returns how many waking entries an agent has yet to settle, and what
// holds it up, if anything does.
func Backlog(r store.Reader, agentID string) (pending int, problem string, err error) {
	err = store.Each(r, func(row store.Row) error { return row.Scan(&pending, &problem) },
		`SELECT (SELECT COUNT(*) FROM mailbox WHERE agent_id = $1 AND pending), problem FROM agents WHERE id = $1`, agentID)
	return pending, problem, err
}
