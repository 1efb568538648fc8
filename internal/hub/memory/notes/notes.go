// Package notes keeps standing facts and instructions.
//
// A Note in force opens every conversation of the agents that may see it, and a
// change reaches those that are under way: see [Shown]. Only a trusted person's
// own words come into force, as [ground] finds them. Any other Note is proposed,
// and no agent is shown it until the owner approves.
package notes

import (
	"strings"

	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Bounds on Notes.
const (
	MaxText     = 1000
	MaxCites    = 10
	maxProposed = 50
)

// Proposed is the alert for a Note that waits for the owner.
const Proposed outbox.AlertKind = "note_proposed"

// A Draft is a Note that is yet to be stored.
type Draft struct {
	Text  string
	Cites []string
	// Replaces names a Note that ends when this one comes into force.
	Replaces string
	Author   string
	// Viewer is whose eyes the writer has, and PrivateTo who alone may read the Note.
	Viewer    store.Viewer
	PrivateTo string
	// Doubt, if set, is why the Note must wait for the owner.
	Doubt   string
	Outside bool
}

// Add stores a Note, or returns the one that already says the same.
func Add(tx *store.Tx, d Draft) (note record.Note, err error) {
	if d.Text, err = clean(tx, d.Text); err != nil {
		return note, err
	}
	if err := d.check(tx); err != nil {
		return note, err
	}
	id, err := store.Optional[string](tx, `SELECT id FROM notes
		WHERE state IN ('active', $3) AND private_to = $1 AND text = $2 AND id <> $4`, d.PrivateTo, d.Text, d.state(), d.Replaces)
	if err != nil {
		return note, err
	}
	if id == "" || d.Replaces != "" {
		id = record.NotePrefix.New()
		if err := d.insert(tx, id); err != nil {
			return note, err
		}
	}
	return store.Note(tx, id)
}

func (d Draft) state() record.NoteState {
	if d.Doubt != "" {
		return record.NoteProposed
	}
	return record.NoteActive
}

// clean makes a Note one line, so that none of it can pass for a line of Earshot's own.
func clean(tx *store.Tx, text string) (string, error) {
	if len(text) > MaxText {
		return "", record.Invalid("the Note has %d bytes, over the limit of %d; state the rule, and cite the details", len(text), MaxText)
	}
	if text = strings.Join(strings.Fields(record.Printable(tx.Redact(text))), " "); text == "" {
		return "", record.Invalid("the text is empty; say what to remember")
	}
	return text, nil
}

func (d Draft) check(r store.Reader) error {
	if len(d.Cites) > MaxCites {
		return record.Invalid("cite at most %d IDs: those that matter most", MaxCites)
	}
	for _, id := range d.Cites {
		// A shared Note must not point into anyone's private Thread.
		if err := store.Check(r, store.Viewer(d.PrivateTo), id); err != nil {
			return err
		}
	}
	if d.Replaces != "" {
		old, err := current(r, d.Viewer, d.Replaces)
		if err != nil {
			return err
		}
		if old.PrivateTo != d.PrivateTo {
			return record.Forbidden("%s and its replacement must both be shared, or both be private; leave out replaces", old.ID)
		}
	}
	if d.Doubt == "" {
		return nil
	}
	waiting, err := store.Value[int](r, `SELECT COUNT(*) FROM notes WHERE state = 'proposed'`)
	if err == nil && waiting >= maxProposed {
		return record.Refuse(record.ErrTooMany, "not remembered: %s, and %d Notes wait for the owner already", d.Doubt, waiting)
	}
	return err
}

func (d Draft) insert(tx *store.Tx, id string) error {
	err := tx.Exec(`INSERT INTO notes (id, seq, revision, private_to, state, doubt, outside, author, created, updated, text)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM notes), `+nextRevision+`, $2, 'proposed', $3, $4, $5, now_ms(), now_ms(), $6)`,
		id, d.PrivateTo, d.Doubt, d.Outside, d.Author, d.Text)
	if err != nil {
		return err
	}
	if err := store.AddLinks(tx, id, store.Cites, d.Cites...); err != nil {
		return err
	}
	if err := store.AddLinks(tx, id, store.Replaces, d.Replaces); err != nil {
		return err
	}
	if d.Doubt == "" {
		return enforce(tx, id)
	}
	if err := store.Announce(tx, id, "", d.PrivateTo); err != nil {
		return err
	}
	return outbox.TellOwner(tx, Proposed, id, "%s waits for the owner, because %s. "+
		"Read it with `earshot recall %[1]s`, and put it in force with `earshot notes approve %[1]s`.", id, d.Doubt)
}

const nextRevision = `(SELECT COALESCE(MAX(revision), 0) + 1 FROM notes)`

// enforce puts a Note in force, in place of the one that it replaces.
func enforce(tx *store.Tx, id string) error {
	old, err := store.Column[string](tx, `SELECT n.id FROM links l JOIN notes n ON n.id = l.to_id
		WHERE l.from_id = $1 AND l.relation = $2 AND n.state IN ('active', 'proposed')`, id, store.Replaces)
	if err != nil {
		return err
	}
	if err := store.ForEach(old, func(old string) error { return move(tx, old, record.NoteReplaced) }); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE notes SET doubt = '', outside = FALSE WHERE id = $1`, id); err != nil {
		return err
	}
	return move(tx, id, record.NoteActive)
}

// move sets a Note's state, and tells all who should know.
func move(tx *store.Tx, id string, state record.NoteState) error {
	err := tx.Exec(`UPDATE notes SET state = $2, revision = `+nextRevision+`, updated = now_ms() WHERE id = $1`, id, state)
	if err != nil {
		return err
	}
	note, err := store.Note(tx, id)
	if err != nil {
		return err
	}
	if state == record.NoteActive {
		if err := store.LinkMentions(tx, store.Viewer(note.PrivateTo), id, "", note.Text); err != nil {
			return err
		}
	}
	if err := outbox.Resolve(tx, Proposed, id); err != nil {
		return err
	}
	return store.Announce(tx, id, "", note.PrivateTo)
}

// Get returns a Note that the viewer may see.
func Get(r store.Reader, viewer store.Viewer, id string) (record.Note, error) {
	return store.Visible(r, viewer, record.NotePrefix, id, store.Note)
}

// current is [Get] for a Note that is in force or proposed.
func current(r store.Reader, viewer store.Viewer, id string) (record.Note, error) {
	note, err := Get(r, viewer, id)
	if err == nil && note.State != record.NoteActive && note.State != record.NoteProposed {
		err = record.Conflict("%s was %s already; write a new Note", id, note.State)
	}
	return note, err
}

// List returns a page of the Notes that are in force or proposed, oldest first.
// With all, it has those that have ended too.
func List(r store.Reader, viewer store.Viewer, all bool, span store.Span) (record.Page[record.Note], error) {
	page, err := store.Paged(r, span, store.ScanNote, `SELECT n.seq, `+store.NoteColumns+` FROM notes n
		WHERE n.seq > $1 AND n.private_to IN ('', $3) AND NOT n.forgotten AND ($4 OR n.state IN ('active', 'proposed'))
		ORDER BY n.seq LIMIT $2`, viewer, all)
	if err != nil {
		return page, err
	}
	return page, store.Fill(r, page.Items, store.WithCites)
}

// Edit gives a Note the owner's words, which puts a proposed one in force.
func Edit(tx *store.Tx, viewer store.Viewer, id, text string) (record.Note, error) {
	return change(tx, viewer, id, func(record.Note) error {
		text, err := clean(tx, text)
		if err != nil {
			return err
		}
		if err := tx.Exec(`UPDATE notes SET text = $2, author = $3 WHERE id = $1`, id, text, viewer); err != nil {
			return err
		}
		return enforce(tx, id)
	})
}

// Approve puts a proposed Note in force.
func Approve(tx *store.Tx, viewer store.Viewer, id string) (record.Note, error) {
	return change(tx, viewer, id, func(note record.Note) error {
		if note.State == record.NoteActive {
			return nil
		}
		return enforce(tx, id)
	})
}

// Remove ends a Note, or turns a proposed one down. It can still be recalled.
func Remove(tx *store.Tx, viewer store.Viewer, id string) (record.Note, error) {
	return change(tx, viewer, id, func(record.Note) error { return move(tx, id, record.NoteRemoved) })
}

func change(tx *store.Tx, viewer store.Viewer, id string, apply func(record.Note) error) (record.Note, error) {
	note, err := current(tx, viewer, id)
	if err != nil {
		return note, err
	}
	if err := apply(note); err != nil {
		return note, err
	}
	return store.Note(tx, id)
}

// Forget empties a Note, and reports false if that was done before.
func Forget(tx *store.Tx, id string) (bool, error) {
	return tx.Changed(`UPDATE notes SET forgotten = TRUE, state = 'removed', text = '' WHERE id = $1 AND NOT forgotten`, id)
}
