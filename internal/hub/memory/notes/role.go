package notes

import (
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// maxShown bounds the Notes that are read for an opening.
	maxShown = 200
	// maxNews is the most bytes of changes that a conversation is told in one
	// step. With more it spills, and its next opening has them.
	maxNews = 600
	// composing is more milliseconds than it takes to render a prompt.
	composing = 5000
)

// Wrap gives a role its Notes. They open each conversation, and a change comes
// with the next step, so history is never edited and nobody is woken.
func Wrap(role agent.Role) agent.Role { return mindful{role} }

type mindful struct{ agent.Role }

func (m mindful) Opening(r store.Reader, a agent.Agent) ([]window.Section, error) {
	sections, err := m.Role.Opening(r, a)
	if err != nil {
		return nil, err
	}
	lines, err := store.All(r, func(row store.Row) (string, error) {
		note, err := store.ScanNote(row)
		return line(note), err
	}, `SELECT `+store.NoteColumns+` FROM notes n WHERE n.state = 'active' AND n.private_to IN ('', $1)
		ORDER BY n.revision DESC LIMIT $2`, a.Viewer, maxShown)
	const more = "and older Notes, which are in force too; search finds them"
	if len(lines) == maxShown {
		lines = append(lines, more)
	}
	return append(sections, window.Section{Title: "Notes: standing facts and instructions", Weight: 3, Lines: lines, More: more}), err
}

func line(note record.Note) string {
	if note.State != record.NoteActive {
		return note.ID + " is no longer in force."
	}
	return note.ID + ": " + note.Text
}

func news(note record.Note) string {
	if note.State != record.NoteActive {
		return "\n\nThe Note " + line(note)
	}
	return "\n\nIn force from now on, the Note " + line(note)
}

// tellAgents leaves word of a change for the next step of every conversation.
func tellAgents(tx *store.Tx, note record.Note) error {
	text := news(note)
	return tx.Exec(`UPDATE agents SET conversation = CASE WHEN OCTET_LENGTH(nudge) > $3 THEN '' ELSE conversation END,
			nudge = CASE WHEN OCTET_LENGTH(nudge) > $3 OR conversation = '' THEN '' ELSE nudge || $2 END
		WHERE enabled AND conversation <> '' AND $1 IN ('', private_to)`, note.PrivateTo, text, maxNews-len(text))
}

// Conclude passes on the changes that came while the step was under way, as
// the step's own writes have cleared what [tellAgents] left.
func (m mindful) Conclude(tx *store.Tx, a agent.Agent, step window.Step) (agent.Next, error) {
	next, err := m.Role.Conclude(tx, a, step)
	if err != nil {
		return next, err
	}
	changed, err := store.All(tx, store.ScanNote, `SELECT `+store.NoteColumns+` FROM notes n
		WHERE n.updated >= (SELECT COALESCE((SELECT created FROM steps o WHERE o.agent_id = s.agent_id AND o.seq = s.seq - 1
				AND o.conversation_id = s.conversation_id), s.created - s.latency_ms - $3) FROM steps s WHERE s.id = $2)
			AND n.doubt = '' AND NOT n.forgotten AND n.private_to IN ('', $1) ORDER BY n.revision`, a.Viewer, step.ID, composing)
	if err != nil {
		return next, err
	}
	text := ""
	for _, note := range changed {
		if !knows(step, note) {
			text += news(note)
		}
	}
	if len(text) > maxNews {
		return next, tx.Exec(`UPDATE agents SET conversation = '' WHERE id = $1`, a.ID)
	}
	next.Nudge = strings.TrimSpace(next.Nudge + text)
	return next, nil
}

// knows reports whether a step has shown a Note as it now stands.
func knows(step window.Step, note record.Note) bool {
	shows := func(text string) bool { return strings.Contains(text+"\n", line(note)+"\n") }
	if step.Opening != "" && note.State != record.NoteActive && !strings.Contains(step.Opening, note.ID) {
		return true
	}
	return shows(step.Opening) || shows(step.Input) || slices.ContainsFunc(step.Calls, func(c window.Call) bool { return shows(c.Result) })
}
