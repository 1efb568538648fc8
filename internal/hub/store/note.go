package store

import "earshot/internal/record"

// NoteColumns is what [ScanNote] reads, from notes named n.
const NoteColumns = `n.id, n.text, n.state, n.doubt, n.outside, n.author, n.created, n.updated, n.private_to,
	n.scope, n.workspace, n.ends, COALESCE((SELECT ` + speaker + ` FROM triggers t WHERE t.id = n.said_in),
		CASE WHEN n.author = 'router' OR SUBSTR(n.author, 1, 4) = 'wkr_' THEN '' ELSE n.author END)`

// speaker is who wrote a Trigger t, by one name for all their handles. A token bears its holder's name.
// A handle that is not under [people] has its channel before it, so it cannot pass for someone who is.
const speaker = `COALESCE(NULLIF(` + personColumn + `, ''),
	CASE WHEN t.source IN ('api', 'mcp') THEN t.author ELSE t.source || ':' || LOWER(t.author) END)`

// Speaker returns who wrote a message, as [record.Note.Person] names them.
func Speaker(r Reader, triggerID string) (string, error) {
	return Value[string](r, `SELECT `+speaker+` FROM triggers t WHERE t.id = $1`, triggerID)
}

// ScanNote reads [NoteColumns]. It leaves out what the Note cites.
var ScanNote = Fields(func(n *record.Note) []any {
	return []any{
		&n.ID, &n.Text, &n.State, &n.Doubt, &n.Outside, &n.Author, Time(&n.Created), Time(&n.Updated), &n.PrivateTo,
		&n.Scope, &n.Workspace, &n.Ends, &n.Person,
	}
})

// Note returns a Note, whoever may see it.
func Note(r Reader, id string) (record.Note, error) {
	n, err := One(r, ScanNote, `SELECT `+NoteColumns+` FROM notes n WHERE n.id = $1`, id)
	if err != nil {
		return n, Found(id, err)
	}
	return WithCites(r, n)
}

// WithCites fills in what a Note cites.
func WithCites(r Reader, n record.Note) (_ record.Note, err error) {
	n.Cites, err = Linked(r, n.ID, Cites)
	return n, err
}
