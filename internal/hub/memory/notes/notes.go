// Package notes keeps standing facts and instructions, and the lessons that Workers leave for each other.
//
// A Note in force opens every conversation of the agents that may see it, and a
// change reaches those that are under way: see [Shown]. Only a trusted person's
// own words come into force, as [ground] finds them, or end a Note, as [askedToEnd]
// does. Anything else is proposed, and no agent is shown it until the owner approves.
//
// A lesson is a Note with a [Scope]. It rests on a job and on nobody's words, so
// it is only a hint, and only for the Workers of that workspace: see [Lessons].
package notes

import (
	"cmp"
	"strings"

	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Bounds on Notes and lessons.
const (
	MaxText     = 1000
	MaxLesson   = 500
	MaxCites    = 10
	maxProposed = 50
)

// Proposed is the alert for a Note that waits for the owner.
const Proposed outbox.AlertKind = "note_proposed"

// A Draft is a Note that is yet to be stored.
type Draft struct {
	Text  string
	Cites []string
	// Replaces names a Note that ends when this one comes into force. With Ends, nothing takes its place.
	Replaces string
	Ends     bool
	Author   string
	// Scope is zero unless it is a lesson.
	Scope Scope
	// Viewer is whose eyes the writer has, and PrivateTo who alone may read the Note.
	Viewer    store.Viewer
	PrivateTo string
	// Doubt, if set, is why the Note must wait for the owner.
	Doubt   string
	Outside bool

	// saidIn is the message whose words it has.
	saidIn string
}

// Add stores a Note, or returns the one that already says the same.
func Add(tx *store.Tx, d Draft) (record.Note, error) {
	note, _, err := add(tx, d)
	return note, err
}

// add also reports whether the Note is new.
func add(tx *store.Tx, d Draft) (note record.Note, fresh bool, err error) {
	if d.Ends {
		d.Text = cmp.Or(d.Text, "End "+d.Replaces+".")
	}
	if d.Text, err = clean(tx, d.Text, d.Scope.key() != ""); err != nil {
		return note, false, err
	}
	old, err := d.check(tx)
	if err != nil {
		return note, false, err
	}
	id, err := d.twin(tx)
	if err != nil {
		return note, false, err
	}
	if fresh = id == ""; fresh {
		id = record.NotePrefix.New()
		if err := d.insert(tx, id); err != nil {
			return note, false, err
		}
	}
	if note, err = store.Note(tx, id); note.State != record.NoteProposed && old.Person != note.Person {
		note.Was = old.Person
	}
	return note, fresh, err
}

// twin returns the Note that makes a draft needless: one in force that says the same, or the same proposal.
func (d Draft) twin(r store.Reader) (string, error) {
	return store.Optional[string](r, `SELECT n.id FROM notes n
		WHERE n.state IN ('active', $3) AND n.private_to = $1 AND n.text = $2 AND n.scope = $5 AND n.ends = $6 AND ($4 = '' OR
			n.doubt = $8 AND $8 <> '' AND EXISTS (SELECT 1 FROM links WHERE from_id = n.id AND relation = $7 AND to_id = $4))`,
		d.PrivateTo, d.Text, d.state(), d.Replaces, d.Scope.key(), d.ends(), store.Replaces, d.Doubt)
}

func (d Draft) state() record.NoteState {
	if d.Doubt != "" {
		return record.NoteProposed
	}
	return record.NoteActive
}

func (d Draft) ends() string {
	if d.Ends {
		return d.Replaces
	}
	return ""
}

// clean makes a Note one line, so that none of it can pass for a line of Earshot's own.
func clean(tx *store.Tx, text string, lesson bool) (string, error) {
	if lesson && len(text) > MaxLesson {
		return "", record.Invalid("the lesson has %d bytes, over the limit of %d; say what works, and cite the details", len(text), MaxLesson)
	}
	if len(text) > MaxText {
		return "", record.Invalid("the Note has %d bytes, over the limit of %d; state the rule, and cite the details", len(text), MaxText)
	}
	if text = strings.Join(strings.Fields(record.Printable(tx.Redact(text))), " "); text == "" {
		return "", record.Invalid("the text is empty; say what to remember")
	}
	return text, nil
}

// check returns the Note that a sound draft replaces, if any.
func (d Draft) check(r store.Reader) (old record.Note, err error) {
	if len(d.Cites) > MaxCites {
		return old, record.Invalid("cite at most %d IDs: those that matter most", MaxCites)
	}
	for _, id := range d.Cites {
		// A shared Note must not point into anyone's private Thread.
		if err := store.Check(r, store.Viewer(d.PrivateTo), id); err != nil {
			return old, err
		}
	}
	if old, err = d.replaced(r); err != nil || old.ID == "" {
		return old, err
	}
	// A person may ask in private for a shared Note to end, as none of their words take its place.
	if old.PrivateTo != d.PrivateTo && (!d.Ends || old.IsLesson()) {
		return old, record.Forbidden("%s and what changes it must both be shared, or both be private; leave out replaces", old.ID)
	}
	return old, nil
}

// replaced returns the Note that a draft names, if the draft is of a kind to replace it.
func (d Draft) replaced(r store.Reader) (old record.Note, err error) {
	if d.Replaces == "" {
		return old, nil
	}
	switch old, err = current(r, d.Viewer, d.Replaces); {
	case err != nil:
	case old.Ends != "":
		err = record.Invalid("%s is only a request to end %s; name that one", old.ID, old.Ends)
	case !old.IsLesson() && d.Scope.key() != "":
		err = record.Forbidden("%s is a Note, which no lesson replaces or ends; leave out replaces", old.ID)
	case old.IsLesson() && !d.Scope.holds(old.Scope):
		err = record.Forbidden("%s is a %s; only a Worker there, or the owner with `earshot lessons`, can change it", old.ID, old.Kind())
	}
	return old, err
}

func (d Draft) insert(tx *store.Tx, id string) error {
	if err := d.checkRoom(tx); err != nil {
		return err
	}
	err := tx.Exec(`INSERT INTO notes (id, seq, revision, private_to, state, doubt, outside, author, created, updated, text,
			scope, workspace, ends, said_in)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM notes), `+nextRevision+`, $2, 'proposed', $3, $4, $5, now_ms(), now_ms(), $6,
			$7, $8, $9, $10)`,
		id, d.PrivateTo, d.Doubt, d.Outside, d.Author, d.Text, d.Scope.key(), d.Scope.name, d.ends(), d.saidIn)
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
	return d.tellOwner(tx, id)
}

// checkRoom counts lessons apart, so that Workers cannot crowd out what people ask for.
func (d Draft) checkRoom(r store.Reader) error {
	if d.Doubt == "" {
		return nil
	}
	waiting, err := store.Value[int](r, `SELECT COUNT(*) FROM notes WHERE state = 'proposed' AND (scope <> '') = $1`, d.Scope.key() != "")
	if err == nil && waiting >= maxProposed {
		return record.Refuse(record.ErrTooMany, "not remembered: %s, and %d others wait for the owner already", d.Doubt, waiting)
	}
	return err
}

func (d Draft) tellOwner(tx *store.Tx, id string) error {
	what, command, act := id, "notes", "put it in force"
	if d.Scope.key() != "" {
		what, command = "The lesson "+id, "lessons"
	}
	if d.Ends {
		what, act = id+", a request to end "+d.Replaces+",", "grant it"
	}
	return outbox.TellOwner(tx, Proposed, id, "%s waits for the owner, because %s. "+
		"Read it with `earshot recall %s`, and %s with `earshot %s approve %[3]s`.", what, d.Doubt, id, act, command)
}
