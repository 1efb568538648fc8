package store

import "earshot/internal/record"

// Gone stands for a forgotten text that must not be empty.
const Gone = "(forgotten)"

// ForgetTrigger empties a Trigger.
func ForgetTrigger(tx *Tx, t record.Trigger) error {
	err := tx.ExecAll([]string{
		`UPDATE triggers SET forgotten = TRUE, author = '', gate_reason = '', reply_channel = '', reply_to = '', url = '', commit_sha = '',
			text_size = 0, attached_size = 0, summary = '', text = '', workspace = '', deliver_to = '', shrunk = NULL WHERE id = $1`,
		`DELETE FROM contents WHERE trigger_id = $1`,
	}, t.ID)
	if err != nil {
		return err
	}
	return Announce(tx, t.ID, t.ThreadID, t.PrivateTo)
}

// RewriteTrigger gives a Trigger a text from which something forgotten was taken.
func RewriteTrigger(tx *Tx, t record.Trigger, text string) error {
	t.Text = record.Head(text, len(t.Text))
	err := tx.Exec(`UPDATE triggers SET text = $2, text_size = $3, summary = $4 WHERE id = $1`,
		t.ID, t.Text, len(text), record.Line(text, record.MaxSummary))
	if err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM contents WHERE trigger_id = $1 AND part = 'text'`, t.ID); err != nil {
		return err
	}
	return keepLongText(tx, t, text)
}

// RewriteBody gives a Trigger a body from which something forgotten was taken.
func RewriteBody(tx *Tx, id string, body []byte) error {
	if err := replaceBody(tx, id, Pack(body)); err != nil {
		return err
	}
	return RemeasureTrigger(tx, id)
}

// RemeasureTrigger corrects a Trigger's sizes after a value was scrubbed from it. A body that has shrunk keeps the size that it had.
func RemeasureTrigger(tx *Tx, id string) error {
	text, err := content(tx, id, textPart)
	if err != nil {
		return err
	}
	body, err := content(tx, id, bodyPart)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE triggers SET text_size = COALESCE(NULLIF($2, 0), OCTET_LENGTH(text)),
		attached_size = CASE WHEN shrunk IS NULL THEN $3 ELSE attached_size END WHERE id = $1`, id, len(text), len(body))
}

// ForgetThread empties a Thread and frees its keys, so that a later event begins a new one.
func ForgetThread(tx *Tx, t record.Thread) error {
	err := tx.ExecAll([]string{
		`UPDATE threads SET forgotten = TRUE, key = '', title = '', author = '', repo = '', branch = '', head = '', ref = '', owner = '',
			base = '' WHERE id = $1`,
		`DELETE FROM thread_keys WHERE thread_id = $1`,
		`DELETE FROM past_heads WHERE thread_id = $1`,
	}, t.ID)
	if err != nil {
		return err
	}
	return Announce(tx, t.ID, t.ID, t.PrivateTo)
}

// DropKey has a key lead to no Thread.
func DropKey(tx *Tx, key string) error { return tx.Exec(`DELETE FROM thread_keys WHERE key = $1`, key) }

// ForgetCommits drops what [AddCommits] recorded of a Worker.
func ForgetCommits(tx *Tx, workerID string) error {
	return tx.Exec(`DELETE FROM worker_commits WHERE worker_id = $1`, workerID)
}

// Subqueries for the IDs of what belongs to the room $1, once its Threads and
// Triggers are private to it.
const (
	RoomThreads = `(SELECT id FROM threads WHERE private_to = $1)`
	RoomWorkers = `(SELECT id FROM workers WHERE thread_id IN ` + RoomThreads + `)`
	RoomRecords = `(SELECT id FROM threads WHERE private_to = $1 UNION ALL SELECT id FROM triggers WHERE private_to = $1
		UNION ALL SELECT id FROM ` + RoomWorkers + ` w UNION ALL SELECT id FROM jobs WHERE thread_id IN ` + RoomThreads + `
		UNION ALL SELECT id FROM attachments WHERE private_to = $1 UNION ALL SELECT id FROM notes WHERE private_to = $1)`
)

// Seclude makes private to a room the shared Threads whose key is the given one or
// goes on from it, and those Triggers of the Thread strayKey whose summary ends in
// straySuffix. It reports whether there were any.
func Seclude(tx *Tx, room, key, strayKey, straySuffix string) (bool, error) {
	threads, err := tx.Changed(`UPDATE threads SET private_to = $1 WHERE private_to = '' AND (key = $2 OR key LIKE $3)`, room, key, key+":%")
	if err != nil {
		return false, err
	}
	strays, err := tx.Changed(`UPDATE triggers SET private_to = $1 WHERE private_to = '' AND summary LIKE $3
		AND thread_id IN (SELECT thread_id FROM thread_keys WHERE key = $2)`, room, strayKey, "%"+straySuffix)
	if err != nil || !threads && !strays {
		return false, err
	}
	return true, tx.ExecAll([]string{
		`UPDATE triggers SET private_to = $1 WHERE private_to = '' AND thread_id IN ` + RoomThreads,
		`UPDATE events SET private_to = $1 WHERE private_to = '' AND (thread_id IN ` + RoomThreads + ` OR record_id IN ` + RoomRecords + `)`,
		`UPDATE threads SET owner = '' WHERE private_to = $1 AND owner NOT IN ` + RoomWorkers,
	}, room)
}
