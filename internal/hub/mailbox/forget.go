package mailbox

import (
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Forget closes the entries of a forgotten Worker, and empties them of notes.
func Forget(tx *store.Tx, agentID string) error {
	return tx.Exec(`UPDATE mailbox SET note = '', pending = FALSE WHERE agent_id = $1`, agentID)
}

// DropForgotten empties and closes the entries of all forgotten Triggers.
func DropForgotten(tx *store.Tx) error {
	return tx.Exec(`UPDATE mailbox SET note = '', pending = FALSE WHERE (pending OR note <> '')
		AND EXISTS (SELECT 1 FROM triggers t WHERE t.id = mailbox.trigger_id AND t.forgotten)`)
}

// LeaveConversation has an agent open a fresh conversation, if this is its present one.
func LeaveConversation(tx *store.Tx, agentID, conversation string) error {
	return tx.Exec(`UPDATE agents SET conversation = '' WHERE id = $1 AND conversation = $2`, agentID, conversation)
}

// RestartAll has every agent start its step over, in a fresh conversation.
func RestartAll(tx *store.Tx) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET conversation = '', ` + interrupt + ` WHERE conversation <> '' OR lease_until > 0`)
}

// Restart is [RestartAll] for one agent.
func Restart(tx *store.Tx, agentID string) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET conversation = '', `+interrupt+` WHERE id = $1`, agentID)
}

// Seclude makes a room's Workers private to it. It takes the room's Triggers out
// of other mailboxes, and gives the room's Router those that still wait.
func Seclude(tx *store.Tx, room string) error {
	const elsewhere = `mailbox.thread_id IN ` + store.RoomThreads + ` AND agent_id IN (SELECT id FROM agents WHERE private_to <> $1)`
	tx.Hint(Topic)
	err := tx.Exec(`UPDATE agents SET private_to = $1, `+interrupt+` WHERE private_to = '' AND id IN `+store.RoomWorkers, room)
	if err != nil {
		return err
	}
	waiting, err := store.All(tx, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t
		WHERE t.id IN (SELECT trigger_id FROM mailbox WHERE pending AND `+elsewhere+`) ORDER BY t.created, t.seq`, room)
	if err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM mailbox WHERE `+elsewhere, room); err != nil {
		return err
	}
	return store.ForEach(waiting, func(t record.Trigger) error { return ToRouter(tx, t, true, "") })
}
