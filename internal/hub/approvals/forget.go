package approvals

import (
	"earshot/internal/hub/crew"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Forget empties what a Worker, a job or the Router of a Trigger has asked approval for. It
// returns the Triggers in which Earshot repeated that, in its Thread and in the general conversation.
func Forget(tx *store.Tx, askerID string) ([]string, error) {
	asked, err := tx.Changed(`UPDATE approvals SET summary = $2 WHERE $1 IN (worker_id, job_id, trigger_id)`, askerID, store.Gone)
	if err != nil || !asked {
		return nil, err
	}
	return store.Column[string](tx, `SELECT t.id FROM approvals a JOIN triggers t
			ON t.thread_id IN (a.thread_id, (SELECT thread_id FROM thread_keys WHERE key = $2))
		WHERE $1 IN (a.worker_id, a.job_id, a.trigger_id) AND t.kind IN ($3, $4) AND t.source = $5
			AND t.text LIKE '%' || a.id || '%'`,
		askerID, store.ChatKey, record.KindNotice, crew.KindApproval, outbox.Source)
}

// Seclude makes the requests of a room's agents private to it.
func Seclude(tx *store.Tx, room string) error {
	return tx.Exec(`UPDATE approvals SET private_to = $1 WHERE private_to = ''
		AND (worker_id IN `+store.RoomWorkers+` OR trigger_id IN `+store.RoomRecords+`)`, room)
}
