package jobs

import (
	"bytes"
	"context"
	"slices"

	"earshot/internal/hub/store"
)

// pieceSize is how large joined pieces get: enough to compress well, and little to unpack for one page.
const pieceSize = 256 << 10

// A piece is one row of a job's output.
type piece struct {
	start  int64
	stored store.Packed
	text   []byte
}

func (p piece) end() int64 { return p.start + int64(len(p.text)) }

func addPiece(tx *store.Tx, id string, start int64, p store.Packed) error {
	return tx.Exec(`INSERT INTO job_output (job_id, start, data, packing) VALUES ($1, $2, $3, $4)`, id, start, p.Data, p.Packing)
}

// piecesOf returns, as of one moment, the pieces that hold the output between two offsets.
func piecesOf(r store.Reader, id string, from, to int64) ([]piece, error) {
	return store.All(r, func(row store.Row) (p piece, err error) {
		if err := row.Scan(&p.start, &p.stored.Data, &p.stored.Packing); err != nil {
			return p, err
		}
		p.text, err = p.stored.Unpack()
		return p, err
	}, `SELECT start, data, packing FROM job_output WHERE job_id = $1 AND start < $3
		AND start >= (SELECT MAX(start) FROM job_output WHERE job_id = $1 AND start <= $2) ORDER BY start`, id, from, to)
}

func textOf(pieces []piece) (text []byte) {
	for _, p := range pieces {
		text = append(text, p.text...)
	}
	return text
}

// An OutputJoiner compresses the output of ended jobs in large pieces. It came a few
// lines at a time, which compress badly, or from a release that did not compress.
type OutputJoiner struct {
	DB *store.DB
	// job and offset are how far it has come. After a restart it goes over that job again.
	job    string
	offset int64
}

// Step makes one piece, and reports whether there was anything to do.
func (o *OutputJoiner) Step(ctx context.Context) (bool, error) {
	r := o.DB.Read(ctx)
	var id string
	var size int64
	err := store.Scan(r, []any{&id, &size},
		`SELECT id, output_size FROM jobs WHERE NOT output_joined AND ended IS NOT NULL AND output_size > 0 ORDER BY seq LIMIT 1`)
	if err != nil || id == "" {
		return false, err
	}
	if id != o.job {
		o.job, o.offset = id, 0
	}
	pieces, err := piecesOf(r, id, o.offset, o.offset+pieceSize)
	if err != nil {
		return false, err
	}
	next := size
	if len(pieces) > 0 {
		next = pieces[len(pieces)-1].end()
	}
	if len(pieces) > 1 || len(pieces) == 1 && pieces[0].stored.Packing == store.Unpacked {
		if joined, err := join(ctx, o.DB, id, pieces); err != nil || !joined {
			return true, err
		}
	}
	if moved := next > o.offset; moved && next < size {
		o.offset = next
		return true, nil
	}
	return true, o.DB.Exec(ctx, `UPDATE jobs SET output_joined = TRUE WHERE id = $1`, id)
}

// join makes one piece of several, unless a scrub or another hub has changed them since they were read.
func join(ctx context.Context, db *store.DB, id string, pieces []piece) (bool, error) {
	whole, from, to := store.Pack(textOf(pieces)), pieces[0].start, pieces[len(pieces)-1].end()
	return store.Write(ctx, db, func(tx *store.Tx) (bool, error) {
		current, err := store.Column[[]byte](tx, `SELECT data FROM job_output WHERE job_id = $1 AND start >= $2 AND start < $3 ORDER BY start`,
			id, from, to)
		if err != nil || !slices.EqualFunc(current, pieces, func(data []byte, p piece) bool { return bytes.Equal(data, p.stored.Data) }) {
			return false, err
		}
		if err := tx.Exec(`DELETE FROM job_output WHERE job_id = $1 AND start >= $2 AND start < $3`, id, from, to); err != nil {
			return false, err
		}
		return true, addPiece(tx, id, from, whole)
	})
}
