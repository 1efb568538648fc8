package notes

import (
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const nextRevision = `(SELECT COALESCE(MAX(revision), 0) + 1 FROM notes)`

// enforce puts a Note in force, in place of the one that it replaces, or grants a request to end one.
func enforce(tx *store.Tx, id string) error {
	ends, err := store.Value[string](tx, `UPDATE notes SET doubt = '', outside = outside AND ends <> '' WHERE id = $1 RETURNING ends`, id)
	if err != nil {
		return err
	}
	state, oldState := record.NoteActive, record.NoteReplaced
	if ends != "" {
		state, oldState = record.NoteGranted, record.NoteRemoved
	}
	if err := move(tx, id, state); err != nil {
		return err
	}
	old, err := replacedBy(tx, id)
	if err != nil || old.ID == "" {
		return err
	}
	return move(tx, old.ID, oldState)
}

// replacedBy returns the Note that is to end when another comes into force, or the zero Note.
func replacedBy(r store.Reader, id string) (record.Note, error) {
	return store.Maybe(r, store.ScanNote, `SELECT `+store.NoteColumns+` FROM links l JOIN notes n ON n.id = l.to_id
		WHERE l.from_id = $1 AND l.relation = $2 AND n.state IN ('active', 'proposed')`, id, store.Replaces)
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
		err = store.LinkMentions(tx, store.Viewer(note.PrivateTo), id, "", note.Text)
	} else {
		err = dropRequests(tx, id)
	}
	if err != nil {
		return err
	}
	if err := outbox.Resolve(tx, Proposed, id); err != nil {
		return err
	}
	return store.Announce(tx, id, "", note.PrivateTo)
}

// dropRequests closes the requests to end a Note that has ended, as there is nothing left to decide.
func dropRequests(tx *store.Tx, id string) error {
	requests, err := store.Column[string](tx, `SELECT id FROM notes WHERE state = 'proposed' AND ends = $1`, id)
	if err != nil {
		return err
	}
	return store.ForEach(requests, func(request string) error { return move(tx, request, record.NoteRemoved) })
}

// Forget empties a Note, and reports false if that was done before.
func Forget(tx *store.Tx, id string) (bool, error) {
	first, err := tx.Changed(`UPDATE notes SET forgotten = TRUE, state = 'removed', text = '', said_in = '' WHERE id = $1 AND NOT forgotten`, id)
	if err != nil || !first {
		return false, err
	}
	if err := outbox.Resolve(tx, Proposed, id); err != nil {
		return false, err
	}
	return true, dropRequests(tx, id)
}

// Seclude makes private to a room the lessons that its Workers left, or that rest on its records.
func Seclude(tx *store.Tx, room string) error {
	const cited = `(SELECT from_id FROM links WHERE relation = $2 AND to_id IN ` + store.RoomRecords + `)`
	ids, err := store.Column[string](tx, `UPDATE notes SET private_to = $1 WHERE private_to = '' AND scope <> ''
		AND (author IN `+store.RoomWorkers+` OR id IN `+cited+`) RETURNING id`, room, store.Cites)
	if err != nil {
		return err
	}
	// The owner can no longer read those that wait.
	return store.ForEach(ids, func(id string) error { return outbox.Resolve(tx, Proposed, id) })
}
