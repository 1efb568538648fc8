package notes

import (
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxShown bounds the Notes that are read for one step.
const maxShown = 200

// Shown is the [agent.Notes]. They open each conversation, and a change comes with
// the next step, so history is never edited and nobody is woken.
type Shown struct{}

// Revision returns that of the latest change.
func (Shown) Revision(r store.Reader) (int64, error) {
	return store.Value[int64](r, `SELECT COALESCE(MAX(revision), 0) FROM notes`)
}

// Section returns the Notes in force, newest first.
func (Shown) Section(r store.Reader, viewer store.Viewer) (window.Section, error) {
	lines, err := store.All(r, func(row store.Row) (string, error) {
		note, err := store.ScanNote(row)
		return line(note), err
	}, `SELECT `+store.NoteColumns+` FROM notes n WHERE n.state = 'active' AND n.private_to IN ('', $1)
		ORDER BY n.revision DESC LIMIT $2`, viewer, maxShown)
	const more = "and older Notes, which are in force too; search finds them"
	if len(lines) == maxShown {
		lines = append(lines, more)
	}
	return window.Section{Title: "Notes: standing facts and instructions", Weight: 3, Lines: lines, More: more}, err
}

// Since says which Notes have come into force or ended after a revision.
func (Shown) Since(r store.Reader, viewer store.Viewer, revision int64) (news string, _ error) {
	changed, err := store.All(r, store.ScanNote, `SELECT `+store.NoteColumns+` FROM notes n
		WHERE n.revision > $2 AND n.doubt = '' AND NOT n.forgotten AND n.private_to IN ('', $1) ORDER BY n.revision LIMIT $3`,
		viewer, revision, maxShown)
	for _, note := range changed {
		if note.State == record.NoteActive {
			news += "\n\nIn force from now on, the Note " + line(note)
		} else {
			news += "\n\nThe Note " + line(note)
		}
	}
	return news, err
}

func line(note record.Note) string {
	if note.State != record.NoteActive {
		return note.ID + " is no longer in force."
	}
	return note.ID + ": " + note.Text
}
