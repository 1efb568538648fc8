package store

import (
	"bytes"
	"context"
	"time"

	"earshot/internal/record"
)

// The parts of a Trigger that its own row has no room for.
const (
	textPart = "text"
	bodyPart = "body"
)

func keepContent(tx *Tx, id, part string, p Packed) error {
	return tx.Exec(`INSERT INTO contents (trigger_id, part, data, packing) VALUES ($1, $2, $3, $4)`, id, part, p.Data, p.Packing)
}

func replaceBody(tx *Tx, id string, p Packed) error {
	return tx.Exec(`UPDATE contents SET data = $3, packing = $4 WHERE trigger_id = $1 AND part = $2`, id, bodyPart, p.Data, p.Packing)
}

// keepLongText stores the whole text of a Trigger whose row has only the start.
func keepLongText(tx *Tx, t record.Trigger, text string) error {
	if len(text) <= len(t.Text) {
		return nil
	}
	return keepContent(tx, t.ID, textPart, Pack([]byte(text)))
}

func packedContent(r Reader, id, part string) (Packed, error) {
	return Maybe(r, ScanPacked, `SELECT data, packing FROM contents WHERE trigger_id = $1 AND part = $2`, id, part)
}

func content(r Reader, id, part string) ([]byte, error) {
	p, err := packedContent(r, id, part)
	if err != nil {
		return nil, err
	}
	return p.Unpack()
}

// One write of background work takes so many rows, and fewer once they have so many bytes.
const (
	TidyRows  = 64
	TidyBytes = 1 << 20
)

// PackContents compresses a few texts and bodies that an earlier release stored, and reports whether there were any.
func PackContents(ctx context.Context, db *DB) (bool, error) {
	type row struct {
		id, part string
		Packed
	}
	r := db.Read(ctx)
	rows, err := All(r, Fields(func(c *row) []any { return []any{&c.id, &c.part} }),
		`SELECT trigger_id, part FROM contents WHERE packing = 0 ORDER BY trigger_id, part LIMIT $1`, TidyRows)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	taken := 0
	for size := 0; taken < len(rows) && size < TidyBytes; taken++ {
		data, err := content(r, rows[taken].id, rows[taken].part)
		if err != nil {
			return false, err
		}
		rows[taken].Packed, size = Pack(data), size+len(data)
	}
	return true, db.Write(ctx, func(tx *Tx) error {
		return ForEach(rows[:taken], func(c row) error {
			// Whatever has changed a row since has packed it too, so nothing erased comes back.
			return tx.Exec(`UPDATE contents SET data = $3, packing = $4 WHERE trigger_id = $1 AND part = $2 AND packing = 0`,
				c.id, c.part, c.Data, c.Packing)
		})
	})
}

// ShrinkBody puts a body's digest in its place, if that is smaller. The digest
// begins with a line that says so, so that no reader can take it for the whole.
func ShrinkBody(ctx context.Context, db *DB, t record.Trigger, digest func(body []byte) string) error {
	before, err := packedContent(db.Read(ctx), t.ID, bodyPart)
	if err != nil {
		return err
	}
	body, err := before.Unpack()
	if err != nil {
		return err
	}
	now := time.Now()
	// A digest undoes escapes and colours, which may have hidden a secret when the body was redacted.
	left := Pack([]byte(record.ShrunkNote(int64(len(body)), now) + "\n" + db.Redact(digest(body))))
	if left.Size >= int64(len(body)) {
		return nil
	}
	return db.Write(ctx, func(tx *Tx) error {
		// The digest may have what was scrubbed or forgotten meanwhile.
		if current, err := packedContent(tx, t.ID, bodyPart); err != nil || !bytes.Equal(current.Data, before.Data) {
			return err
		}
		first, err := tx.Changed(`UPDATE triggers SET shrunk = $2 WHERE id = $1 AND shrunk IS NULL`, t.ID, now.UnixMilli())
		if err != nil || !first {
			return err
		}
		if err := replaceBody(tx, t.ID, left); err != nil {
			return err
		}
		return Reindex(tx, t.ID)
	})
}
