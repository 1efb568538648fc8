package attach

import "earshot/internal/hub/store"

const erase = `UPDATE attachments SET forgotten = TRUE, name = '', media_type = '', width = 0, height = 0, note = '', views = '',
	scaled_at = 0, scaled = $2, data = $2, packing = 1, size = 0 WHERE NOT forgotten AND `

// Forget empties an attachment, and reports false if that was done before.
func Forget(tx *store.Tx, id string) (bool, error) { return tx.Changed(erase+`id = $1`, id, []byte{}) }

// ForgetOf empties the attachments of a record, and returns their IDs.
func ForgetOf(tx *store.Tx, recordID string) ([]string, error) {
	return store.Column[string](tx, erase+`record_id = $1 RETURNING id`, recordID, []byte{})
}

// Seclude makes the attachments of a room's records, and of its Workers' calls, private to it.
func Seclude(tx *store.Tx, room string) error {
	return tx.Exec(`UPDATE attachments SET private_to = $1 WHERE private_to = '' AND (record_id IN `+store.RoomRecords+`
		OR record_id IN (SELECT c.id FROM steps s JOIN calls c ON c.step_id = s.id WHERE s.agent_id IN `+store.RoomWorkers+`))`, room)
}

// FollowCalls makes the attachments of calls that have become private to a viewer the same.
func FollowCalls(tx *store.Tx, viewer string) error {
	return tx.Exec(`UPDATE attachments SET private_to = $1 WHERE private_to = ''
		AND EXISTS (SELECT 1 FROM calls c WHERE c.id = attachments.record_id AND c.private_to = $1)`, viewer)
}
