package outbox

import "earshot/internal/hub/store"

// Hasten has what is pending about a record tried again now.
func Hasten(tx *store.Tx, recordID string) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE outbox SET due_at = 0 WHERE state = 'pending' AND record_id = $1`, recordID)
}
