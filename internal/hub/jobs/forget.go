package jobs

import (
	"bytes"
	"context"

	"earshot/internal/hub/store"
)

// Forget empties an ended job, and reports false if that was done before.
func Forget(tx *store.Tx, id string) (bool, error) {
	first, err := tx.Changed(`UPDATE jobs SET forgotten = TRUE, command = '', spec = '', progress = '', summary = '', excerpt = '',
		callback_url = '', output_size = 0 WHERE id = $1 AND NOT forgotten`, id)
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
// of pieces, and is at most overlap bytes long. It counts the pieces that change.
func MaskOutput(ctx context.Context, db *store.DB, overlap int, mask func([]byte) []byte) (rows int, err error) {
	type piece struct {
		job   string
		start int64
		data  []byte
	}
	scan := store.Fields(func(p *piece) []any { return []any{&p.job, &p.start, &p.data} })
	var window []piece
	for last := (piece{}); ; {
		page, err := store.All(db.Read(ctx), scan, `SELECT job_id, start, data FROM job_output WHERE (job_id, start) > ($1, $2)
			ORDER BY job_id, start LIMIT 16`, last.job, last.start)
		if len(page) == 0 || err != nil {
			return rows, err
		}
		for _, last = range page {
			keep := len(window)
			for size := 0; keep > 0 && size < overlap && window[keep-1].job == last.job; keep-- {
				size += len(window[keep-1].data)
			}
			window = append(window[keep:], last)
			var joined []byte
			for _, p := range window {
				joined = append(joined, p.data...)
			}
			masked := mask(joined)
			for i, p := range window {
				if window[i].data, masked = masked[:len(p.data)], masked[len(p.data):]; bytes.Equal(p.data, window[i].data) {
					continue
				}
				err := db.Exec(ctx, `UPDATE job_output SET data = $3 WHERE job_id = $1 AND start = $2`, p.job, p.start, window[i].data)
				if err != nil {
					return rows, err
				}
				rows++
			}
		}
	}
}
