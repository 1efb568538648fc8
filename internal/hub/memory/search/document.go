package search

import (
	"bytes"
	"strings"
	"time"

	"earshot/internal/digest"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Of a longer text or body, the index has this much from each end, and its digest.
const headBytes, tailBytes = 48 << 10, 16 << 10

// A document is what the index knows of a record. One with no text has no place
// in it.
type document struct {
	id, threadID, privateTo, author string
	created                         time.Time
	// text begins with what matters most, as only its start is embedded.
	text string
}

func load(r store.Reader, id string) (d document, err error) {
	switch {
	case record.TriggerPrefix.Names(id):
		d, err = loadTrigger(r, id)
	case record.WorkerPrefix.Names(id):
		d, err = loadWorker(r, id)
	case record.JobPrefix.Names(id):
		d, err = loadJob(r, id)
	case record.NotePrefix.Names(id):
		d, err = loadNote(r, id)
	}
	if d.id, d.text = id, strings.TrimSpace(d.text); record.Refused(err) {
		return document{id: id}, nil
	}
	return d, err
}

func loadTrigger(r store.Reader, id string) (document, error) {
	t, err := store.Trigger(r, id)
	// The job itself is indexed, and its end says nothing more.
	if err != nil || t.Forgotten || t.Kind.FromJob() {
		return document{}, err
	}
	text, err := store.Text(r, t)
	if err != nil {
		return document{}, err
	}
	if text = ends([]byte(text)); !strings.HasPrefix(record.Line(text, record.MaxSummary), t.Summary) {
		text = t.Summary + "\n" + text
	}
	if t.Attached {
		body, err := store.Body(r, t)
		if err != nil {
			return document{}, err
		}
		if len(body) > record.MaxExcerpt {
			// Reading from memory cannot fail.
			d, _ := digest.Read(bytes.NewReader(body), t.Kind == record.KindCIFailed)
			text += "\n" + d.Summary + "\n" + d.Excerpt
		}
		text += "\n" + ends(body)
	}
	if t.Seq == 1 {
		// A topic's name may be said nowhere else.
		title, err := store.Value[string](r, `SELECT CASE WHEN general THEN '' ELSE title END FROM threads WHERE id = $1`, t.ThreadID)
		if err != nil {
			return document{}, err
		}
		if !strings.Contains(text, title) {
			text += "\n" + title
		}
	}
	return document{id, t.ThreadID, t.PrivateTo, t.Author, t.Time, text + "\n" + t.Person}, nil
}

func ends(data []byte) string {
	if len(data) <= headBytes+tailBytes {
		return record.Storable(string(data))
	}
	return record.Storable(string(data[:headBytes]) + "\n" + string(data[len(data)-tailBytes:]))
}

func loadWorker(r store.Reader, id string) (document, error) {
	w, err := crew.Get(r, id)
	if err != nil || w.Forgotten {
		return document{}, err
	}
	return document{id, w.ThreadID, w.PrivateTo, id, w.Created, w.Task}, nil
}

func loadJob(r store.Reader, id string) (document, error) {
	job, err := jobs.Get(r, id)
	if err != nil || job.Forgotten {
		return document{}, err
	}
	privateTo, err := store.Value[string](r, `SELECT private_to FROM jobs WHERE id = $1`, id)
	text := job.Summary + "\n" + record.Head(job.Command, 1000) + "\n" + job.Excerpt
	return document{id, job.ThreadID, privateTo, job.WorkerID, job.Created, text}, err
}

func loadNote(r store.Reader, id string) (document, error) {
	note, err := store.Note(r, id)
	if err != nil || note.State != record.NoteActive {
		return document{}, err
	}
	return document{id, "", note.PrivateTo, note.Author, note.Created, note.Text}, nil
}

// Seclude makes what is indexed of a room private to it.
func Seclude(tx *store.Tx, room string) error {
	return tx.Exec(`UPDATE search_docs SET private_to = $1 WHERE private_to = '' AND record_id IN `+store.RoomRecords, room)
}
