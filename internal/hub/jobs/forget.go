package jobs

import (
	"bytes"
	"context"

	"earshot/internal/hub/store"
)

// Forget empties an ended job, and reports false if that was done before.
func Forget(tx *store.Tx, id string) (bool, error) {
	first, err := tx.Changed(`UPDATE jobs SET forgotten = TRUE, command = '', spec = '', progress = '', summary = '', excerpt = '',
		callback_url = '', output_size = 0, shrunk = NULL WHERE id = $1 AND NOT forgotten`, id)
	if err != nil || !first {
		return false, err
	}
	if err := tx.Exec(`DELETE FROM job_output WHERE job_id = $1`, id); err != nil {
		return false, err
	}
	return true, Announce(tx, id)
}

// Seclude makes the jobs in a room's Threads private to it.
func Seclude(tx *store.Tx, room string) error {
	return tx.Exec(`UPDATE jobs SET private_to = $1 WHERE private_to = '' AND thread_id IN `+store.RoomThreads, room)
}

// MaskOutput passes all stored output through mask, which must keep its length, as
// runners and cursors rely on offsets. What it looks for may lie across any number
// of pieces, and is at most overlap bytes long. It counts the pieces that change,
// and calls edited in each write that changes a job's.
func MaskOutput(ctx context.Context, db *store.DB, overlap int, mask func([]byte) []byte, edited editHook) (rows int, err error) {
	for last := ""; ; {
		last, err = store.Optional[string](db.Read(ctx), `SELECT job_id FROM job_output WHERE job_id > $1 ORDER BY job_id LIMIT 1`, last)
		if last == "" || err != nil {
			return rows, err
		}
		changed, err := maskJob(ctx, db, last, int64(overlap), mask, edited)
		if rows += changed; err != nil {
			return rows, err
		}
	}
}

type editHook = func(tx *store.Tx, id string) error

// maskJob goes by offsets and not by rows, as pieces may be joined meanwhile.
func maskJob(ctx context.Context, db *store.DB, id string, overlap int64, mask func([]byte) []byte, edited editHook) (rows int, err error) {
	for done := int64(0); ; {
		from := max(done-overlap, 0)
		pieces, err := piecesOf(db.Read(ctx), id, from, done+store.TidyBytes)
		if err != nil || len(pieces) == 0 || pieces[len(pieces)-1].end() <= done {
			return rows, err
		}
		done = pieces[len(pieces)-1].end()
		if text := textOf(pieces); bytes.Equal(mask(text), text) {
			continue
		}
		changed, err := store.Write(ctx, db, func(tx *store.Tx) (int, error) {
			if err := edited(tx, id); err != nil {
				return 0, err
			}
			return maskPieces(tx, id, from, done, mask)
		})
		if rows += changed; err != nil {
			return rows, err
		}
	}
}

func maskPieces(tx *store.Tx, id string, from, to int64, mask func([]byte) []byte) (rows int, err error) {
	pieces, err := piecesOf(tx, id, from, to)
	if err != nil {
		return 0, err
	}
	masked := mask(textOf(pieces))
	for _, p := range pieces {
		text := masked[:len(p.text)]
		if masked = masked[len(text):]; bytes.Equal(text, p.text) {
			continue
		}
		clean := store.Pack(text)
		err := tx.Exec(`UPDATE job_output SET data = $3, packing = $4 WHERE job_id = $1 AND start = $2`, id, p.start, clean.Data, clean.Packing)
		if err != nil {
			return 0, err
		}
		rows++
	}
	return rows, tx.Exec(`UPDATE jobs SET output_edits = output_edits + 1 WHERE id = $1`, id)
}
