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
	standing, err := inForce(r, viewer)
	const more = "and older Notes, which are in force too; search finds them"
	section, people := window.Section{Title: "Notes: standing facts and instructions", Weight: 3, More: more}, map[string]bool{}
	for _, note := range standing {
		section.Lines, people[note.Person] = append(section.Lines, line(note)), true
	}
	if len(standing) == maxShown {
		section.Lines = append(section.Lines, more)
	}
	if delete(people, ""); len(people) > 1 {
		section.Title += ". Where two people's conflict, ask"
	}
	return section, err
}

func inForce(r store.Reader, viewer store.Viewer) ([]record.Note, error) {
	return store.All(r, store.ScanNote, `SELECT `+store.NoteColumns+` FROM notes n
		WHERE n.state = 'active' AND n.scope = '' AND n.private_to IN ('', $1) ORDER BY n.revision DESC LIMIT $2`, viewer, maxShown)
}

// Since says which Notes have come into force or ended after a revision.
func (Shown) Since(r store.Reader, viewer store.Viewer, revision int64) (news string, _ error) {
	changed, err := store.All(r, store.ScanNote, `SELECT `+store.NoteColumns+` FROM notes n
		WHERE n.revision > $2 AND n.doubt = '' AND NOT n.forgotten AND n.private_to IN ('', $1) AND n.scope = '' AND n.ends = ''
		ORDER BY n.revision LIMIT $3`, viewer, revision, maxShown)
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
	if note.Person == "" {
		return note.ID + ": " + note.Text
	}
	return note.ID + ": " + note.Text + " (from " + note.Person + ")"
}
