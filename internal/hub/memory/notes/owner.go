package notes

import (
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Get returns a Note that the viewer may see.
func Get(r store.Reader, viewer store.Viewer, id string) (record.Note, error) {
	return store.Visible(r, viewer, record.NotePrefix, id, store.Note)
}

// GetLesson is [Get] for a lesson alone.
func GetLesson(r store.Reader, viewer store.Viewer, id string) (record.Note, error) {
	note, err := Get(r, viewer, id)
	if err == nil && !note.IsLesson() {
		err = record.Refuse(record.ErrNotFound, "%s is a Note, not a lesson; use `earshot notes`", id)
	}
	return note, err
}

// current is [Get] for a Note that is in force or proposed.
func current(r store.Reader, viewer store.Viewer, id string) (record.Note, error) {
	note, err := Get(r, viewer, id)
	if err == nil && note.State != record.NoteActive && note.State != record.NoteProposed {
		err = record.Conflict("%s was %s already; write a new one", id, note.State)
	}
	return note, err
}

// A Filter says what [List] returns.
type Filter struct {
	// Lessons asks for those in place of Notes: of one Scope, or with the zero one, of all.
	Lessons bool
	Scope   Scope
	// All adds those that have ended.
	All bool
}

// List returns a page of the Notes that are in force or proposed, oldest first.
func List(r store.Reader, viewer store.Viewer, f Filter, span store.Span) (record.Page[record.Note], error) {
	page, err := store.Paged(r, span, store.ScanNote, `SELECT n.seq, `+store.NoteColumns+` FROM notes n
		WHERE n.seq > $1 AND n.private_to IN ('', $3) AND NOT n.forgotten AND ($4 OR n.state IN ('active', 'proposed'))
			AND (n.scope <> '') = $5 AND ($6 = '' OR n.scope IN ($6, $7))
		ORDER BY n.seq LIMIT $2`, viewer, f.All, f.Lessons, f.Scope.key(), f.Scope.folder)
	if err != nil {
		return page, err
	}
	return page, store.Fill(r, page.Items, store.WithCites)
}

// Edit gives a Note the owner's words, which puts a proposed one in force.
func Edit(tx *store.Tx, viewer store.Viewer, id, text string) (record.Note, error) {
	return change(tx, viewer, id, func(note record.Note) (was string, _ error) {
		if note.Ends != "" {
			return "", record.Conflict("%s is only a request to end %s; approve it or remove it", id, note.Ends)
		}
		text, err := clean(tx, text, note.IsLesson())
		if err != nil {
			return "", err
		}
		if err := tx.Exec(`UPDATE notes SET text = $2, author = $3, said_in = '' WHERE id = $1`, id, text, viewer); err != nil {
			return "", err
		}
		if note.State == record.NoteActive {
			return note.Person, enforce(tx, id)
		}
		return grant(tx, id)
	})
}

// Approve puts a proposed Note in force, or grants a request to end one.
func Approve(tx *store.Tx, viewer store.Viewer, id string) (record.Note, error) {
	return change(tx, viewer, id, func(note record.Note) (was string, _ error) {
		if note.State == record.NoteActive {
			return "", nil
		}
		return grant(tx, id)
	})
}

// grant is [enforce], and returns whose Note that ends.
func grant(tx *store.Tx, id string) (string, error) {
	old, err := replacedBy(tx, id)
	if err != nil {
		return "", err
	}
	return old.Person, enforce(tx, id)
}

// Remove ends a Note, or turns a proposed one down. It can still be recalled.
func Remove(tx *store.Tx, viewer store.Viewer, id string) (record.Note, error) {
	return change(tx, viewer, id, func(note record.Note) (was string, _ error) { return note.Person, move(tx, id, record.NoteRemoved) })
}

func change(tx *store.Tx, viewer store.Viewer, id string, apply func(record.Note) (was string, _ error)) (record.Note, error) {
	note, err := current(tx, viewer, id)
	if err != nil {
		return note, err
	}
	was, err := apply(note)
	if err != nil {
		return note, err
	}
	if note, err = store.Note(tx, id); was != string(viewer) {
		note.Was = was
	}
	return note, err
}
