// Package attach keeps the files that come with a Trigger, a job or a tool call.
//
// [Prepare] does the slow work before a write, and [Add] stores its result in the
// transaction of the record that the files belong to. An attachment is as private
// as that record, and as little trusted.
package attach

import (
	"encoding/json"
	"fmt"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// origins selects, for each kind of record that can have files, who may see them and whether they are outside content.
var origins = map[record.Prefix]string{
	record.TriggerPrefix: `SELECT private_to, outside OR second_hand FROM triggers WHERE id = $1 AND NOT forgotten`,
	record.JobPrefix:     `SELECT private_to, outside FROM jobs WHERE id = $1 AND NOT forgotten`,
	record.CallPrefix: `SELECT c.private_to, w.outside FROM calls c JOIN steps s ON s.id = c.step_id JOIN workers w ON w.id = s.agent_id
		WHERE c.id = $1 AND NOT c.forgotten`,
}

// Add stores all the files of a Trigger, a job or a Worker's call. It is harmless to repeat.
func Add(tx *store.Tx, recordID string, b Bundle) error {
	if len(b.files) == 0 {
		return nil
	}
	origin, ok := origins[record.Prefix(record.Head(recordID, len(record.JobPrefix)))]
	if !ok {
		return fmt.Errorf("%q cannot have attachments", recordID)
	}
	// No row is a record that has been forgotten meanwhile.
	var privateTo *string
	var outside bool
	if err := store.Scan(tx, []any{&privateTo, &outside}, origin, recordID); err != nil || privateTo == nil {
		return err
	}
	for i, file := range b.files {
		views, _ := json.Marshal(file.views) // They have only strings and numbers.
		scaled := joined(file.views)
		err := tx.Exec(`INSERT INTO attachments (id, record_id, seq, private_to, outside, created, kind, name, media_type, width, height,
				note, views, scaled_at, scaled, data, packing, size)
			VALUES ($1, $2, $3, $4, $5, now_ms(), $6, $7, $8, $9, $10, $11, $12, CASE WHEN $13 THEN now_ms() ELSE 0 END, $14, $15, $16, $17)
			ON CONFLICT (record_id, seq) DO NOTHING`,
			record.AttachmentPrefix.New(), recordID, i, *privateTo, outside, file.Kind, file.Name, file.Type, file.Width, file.Height,
			file.Note, string(views), len(scaled) > 0, scaled, notNull(file.stored.Data), file.stored.Packing, file.stored.Size)
		if err != nil {
			return err
		}
	}
	return nil
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// A job can turn out to have read outside content after its files are stored.
const columns = `a.id, a.record_id, a.name, a.kind, a.media_type,
	CASE WHEN a.packing = 0 THEN OCTET_LENGTH(a.data) ELSE a.size END, a.width, a.height, a.note,
	a.outside OR EXISTS (SELECT 1 FROM jobs j WHERE j.id = a.record_id AND j.outside), a.created`

var scan = store.Fields(func(a *record.Attachment) []any {
	return []any{&a.ID, &a.RecordID, &a.Name, &a.Kind, &a.Type, &a.Size, &a.Width, &a.Height, &a.Note, &a.Outside, store.Time(&a.Created)}
})

// Get returns an attachment, whoever may see it.
func Get(r store.Reader, id string) (record.Attachment, error) {
	a, err := store.One(r, scan, `SELECT `+columns+` FROM attachments a WHERE a.id = $1`, id)
	return a, store.Found(id, err)
}

// Of returns a record's attachments in order, but for those that were forgotten.
func Of(r store.Reader, recordID string) ([]record.Attachment, error) {
	return store.All(r, scan, `SELECT `+columns+` FROM attachments a WHERE a.record_id = $1 AND NOT a.forgotten ORDER BY a.seq`, recordID)
}

// Data returns an attachment's bytes, and refuses one whose bytes were not kept.
func Data(r store.Reader, a record.Attachment) ([]byte, error) {
	if a.Kind == record.MissingFile {
		return nil, record.Refuse(record.ErrNotFound, "only the name of %s was kept: %s; ask its sender for it in another form", a.ID, a.Note)
	}
	data, err := store.All(r, store.ScanPacked, `SELECT data, packing FROM attachments WHERE id = $1 AND NOT forgotten`, a.ID)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		return nil, record.Forgotten(a.ID)
	}
	return data[0].Unpack()
}
