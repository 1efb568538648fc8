package store

import "earshot/internal/record"

// EventsTopic is hinted with every [Announce].
const EventsTopic Topic = "events"

// Announce tells followers of the event stream that a record was made or changed.
func Announce(tx *Tx, id, threadID, privateTo string) error {
	tx.Hint(EventsTopic)
	return tx.Exec(`INSERT INTO events (seq, record_id, thread_id, private_to)
		VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM events), $1, $2, $3)`, id, threadID, privateTo)
}

// Nobody is no viewer's name. An event that is private to it is for the search index alone.
const Nobody = " "

// Reindex has the search index read a record again. Followers of the event stream hear nothing, as there is no news.
func Reindex(tx *Tx, id string) error { return Announce(tx, id, "", Nobody) }

// Events returns a page of what was announced, in order of commit.
func Events(r Reader, viewer Viewer, span Span) (record.Page[record.Event], error) {
	scan := Fields(func(e *record.Event) []any { return []any{&e.Seq, &e.ID, &e.ThreadID} })
	return Paged(r, span, scan,
		`SELECT seq, seq, record_id, thread_id FROM events WHERE seq > $1 AND private_to IN ('', $3) ORDER BY seq LIMIT $2`, viewer)
}

// LastEvent returns the position of the newest event.
func LastEvent(r Reader) (int64, error) {
	return Value[int64](r, `SELECT COALESCE(MAX(seq), 0) FROM events`)
}

// KeptEvents is how far back a reader of the event stream can resume.
const KeptEvents = 100_000

// PruneEvents deletes up to so many older events, and reports whether there were any.
func PruneEvents(tx *Tx, limit int) (bool, error) {
	return tx.Changed(`DELETE FROM events WHERE seq IN (
		SELECT seq FROM events WHERE seq <= (SELECT MAX(seq) FROM events) - $1 ORDER BY seq LIMIT $2)`, KeptEvents, limit)
}
