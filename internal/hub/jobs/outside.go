package jobs

import (
	"earshot/internal/hub/mark"
	"earshot/internal/hub/store"
)

// NoteOutside records that a job could have read outside content, and marks its Worker.
func NoteOutside(tx *store.Tx, id string) error {
	worker, err := store.Optional[string](tx, `UPDATE jobs SET outside = TRUE WHERE id = $1 AND NOT outside RETURNING worker_id`, id)
	if err != nil || worker == "" {
		return err
	}
	return mark.Worker(tx, worker)
}
