package store

import "earshot/internal/record"

// NoteColumns is what [ScanNote] reads, from notes named n.
const NoteColumns = `n.id, n.text, n.state, n.doubt, n.outside, n.author, n.created, n.updated, n.private_to`

// ScanNote reads [NoteColumns]. It leaves out what the Note cites.
var ScanNote = Fields(func(n *record.Note) []any {
	return []any{&n.ID, &n.Text, &n.State, &n.Doubt, &n.Outside, &n.Author, Time(&n.Created), Time(&n.Updated), &n.PrivateTo}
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
