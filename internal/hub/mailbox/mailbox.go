// Package mailbox keeps each agent's row, and the queue in front of it.
//
// [Deliver] adds an entry in the caller's transaction, so a Trigger and its
// deliveries are stored together. An agent is runnable while a waking entry
// lies past its cursor. Its states and all moves between them are in state.go.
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
			runnable_since = CASE WHEN `+hasWork+` THEN runnable_since ELSE now_ms() END
		WHERE id = $1`, agentID, wake)
	if err != nil || !open {
		return cmp.Or(err, errNoMailbox)
	}
	if wake {
		tx.Hint(Topic)
	}
	// Only a person is owed an explanation for a long wait.
	explained := !t.Kind.IsRequest()
	return tx.Exec(`INSERT INTO mailbox (agent_id, seq, trigger_id, thread_id, wake, note, pending, explained, created)
		VALUES ($1, (SELECT last_seq FROM agents WHERE id = $1), $2, $3, $4, $5, $4, $6, now_ms())`,
		agentID, t.ID, t.ThreadID, wake, note, explained)
}

// AddNote has a text shown beside the next waking entry that an agent reads, if there is one.
func AddNote(tx *store.Tx, agentID, text string) error {
	return tx.Exec(`UPDATE mailbox SET note = CASE note WHEN '' THEN $2 ELSE $3 || note END WHERE agent_id = $1 AND seq = (
		SELECT MIN(m.seq) FROM mailbox m JOIN agents a ON a.id = m.agent_id WHERE m.agent_id = $1 AND m.pending AND m.seq > a.read_seq)`,
		agentID, text, text+"\n")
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

// PendingFor is SQL for the IDs of the Triggers that the agent $1 has yet to deal with.
const PendingFor = `(SELECT trigger_id FROM mailbox WHERE agent_id = $1 AND pending)`

// Withdraw takes back an unread Trigger that a running Worker is told of in another way.
func Withdraw(tx *store.Tx, agentID, triggerID string) error {
	unread, err := tx.Changed(`DELETE FROM mailbox WHERE agent_id = $1 AND pending AND trigger_id = $2`, agentID, triggerID)
	if err != nil || !unread {
		return err
	}
	return tx.Exec(`UPDATE agents SET mid_turn = TRUE,
		wake_seq = COALESCE((SELECT MAX(seq) FROM mailbox WHERE agent_id = $1 AND pending), read_seq) WHERE id = $1`, agentID)
}

// Drain takes a Worker's unread entries off its queue, and returns those that
// wake and those of one more kind. It is shown the rest when it next runs.
func Drain(tx *store.Tx, agentID string, also record.Kind) ([]Entry, error) {
	const drained = `m.agent_id = $1 AND m.seq > (SELECT read_seq FROM agents WHERE id = $1) AND (m.pending OR t.kind = $2)`
	unread, err := entries(tx, drained+` ORDER BY m.seq`, agentID, also)
	if err != nil {
		return nil, err
	}
	err = store.ForEach(unread, func(e Entry) error {
		return tx.Exec(`DELETE FROM mailbox WHERE agent_id = $1 AND seq = $2`, agentID, e.Position)
	})
	if err != nil {
		return nil, err
	}
	return unread, tx.Exec(`UPDATE agents SET wake_seq = read_seq WHERE id = $1`, agentID)
}
