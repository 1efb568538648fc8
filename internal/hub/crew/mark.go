package crew

import "earshot/internal/hub/store"

// Mark records for good that a Worker has read outside content. An ID that is not a Worker's is passed over.
func Mark(tx *store.Tx, id string) error {
	marked, err := tx.Changed(`UPDATE workers SET outside = TRUE WHERE id = $1 AND NOT outside`, id)
	if marked {
		// The hint takes the mark to its runner at once, for the jobs that are running.
		tx.Hint(store.EventsTopic)
	}
	return err
}

// Marked reports whether an ID is that of a marked Worker.
func Marked(r store.Reader, id string) (bool, error) {
	return store.Optional[bool](r, `SELECT outside FROM workers WHERE id = $1`, id)
}

// MarksUntold returns the marked Workers of a runner that does not know of that yet.
func MarksUntold(r store.Reader, runner string) ([]string, error) {
	return store.Column[string](r, `SELECT id FROM workers WHERE outside AND NOT outside_told AND runner = $1`, runner)
}
