package attach

import (
	"context"

	"earshot/internal/hub/store"
)

// PackText compresses one text file that an earlier release stored, and reports whether there was any.
func PackText(ctx context.Context, db *store.DB) (bool, error) {
	var id string
	var data []byte
	err := store.Scan(db.Read(ctx), []any{&id, &data}, `SELECT id, data FROM attachments WHERE packing = 0 AND kind = 'text' LIMIT 1`)
	if err != nil || id == "" {
		return false, err
	}
	p := store.Pack(data)
	// Whatever has changed the row since has packed it too, so nothing erased comes back.
	return true, db.Exec(ctx, `UPDATE attachments SET data = $2, packing = $3, size = $4 WHERE id = $1 AND packing = 0`,
		id, notNull(p.Data), p.Packing, p.Size)
}

// Remeasure corrects a file's size after a value was scrubbed from it.
func Remeasure(tx *store.Tx, id string) error {
	data, err := original(tx, id)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE attachments SET size = $2 WHERE id = $1`, id, len(data))
}
