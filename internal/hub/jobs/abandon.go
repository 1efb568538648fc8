package jobs

import (
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Abandon ends the unfinished jobs of a runner that will not come back.
func Abandon(tx *store.Tx, runner string) error {
	ids, err := store.Column[string](tx, `SELECT id FROM jobs WHERE ended IS NULL AND runner = $1 ORDER BY seq DESC`, runner)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = end(tx, failure(ids[i], record.ReasonInterrupted, "interrupted: its runner is gone for good, and it is not run again"))
	}
	return err
}
