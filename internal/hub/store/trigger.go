package store

import (
	"time"

	"earshot/internal/record"
)

// maxRowText keeps a Trigger's row small; a longer text is also stored whole.
const maxRowText = 16 << 10

// TriggerColumns is what [ScanTrigger] reads, from triggers named t.
const TriggerColumns = `t.id, t.thread_id, t.seq, t.kind, t.source, t.author, t.outside, t.private_to, t.forgotten,
	t.created, t.gate, t.gate_reason, t.reply_channel, t.reply_to, t.url, t.commit_sha, t.text_size, t.attached_size,
	t.summary, t.text, t.second_hand, t.workspace, t.deliver_to, t.shrunk, ` + personColumn

// ScanTrigger reads [TriggerColumns].
func ScanTrigger(row Row) (record.Trigger, error) {
	var t record.Trigger
	err := row.Scan(&t.ID, &t.ThreadID, &t.Seq, &t.Kind, &t.Source, &t.Author, &t.Outside, &t.PrivateTo, &t.Forgotten,
		Time(&t.Time), &t.Gate, &t.GateReason, &t.ReplyTo.Channel, &t.ReplyTo.To, &t.URL, &t.Commit, &t.TextSize, &t.BodySize,
		&t.Summary, &t.Text, &t.SecondHand, &t.Workspace, &t.DeliverTo, MaybeTime(&t.Shrunk), &t.Person)
	if t.Attached = t.BodySize > 0; !t.Attached {
		t.BodySize = t.TextSize
	}
	return t, err
}

// AppendTrigger stores t, already redacted, at the end of its Thread, and
// returns it with its ID, position, time and sender's name. The body may be nil.
func AppendTrigger(tx *Tx, t record.Trigger, body []byte) (record.Trigger, error) {
	return AppendPacked(tx, t, Pack(body))
}

// AppendPacked is [AppendTrigger] with a body that was packed before the write.
func AppendPacked(tx *Tx, t record.Trigger, body Packed) (record.Trigger, error) {
	t, err := One(tx, func(row Row) (record.Trigger, error) {
		err := row.Scan(&t.Seq, &t.PrivateTo, Time(&t.Time), &t.Person)
		return t, err
	}, `SELECT last_seq + 1, private_to, now_ms(), CASE WHEN $4 THEN '' ELSE COALESCE(`+NameOf("$2", "$3")+`, '') END
		FROM threads WHERE id = $1`, t.ThreadID, t.Source, t.Author, t.Outside)
	if err != nil {
		return t, err
	}
	// RETURNING would cost SQLite more than the query above: it makes a table each time.
	if err := tx.Exec(`UPDATE threads SET last_seq = $2, updated = $3 WHERE id = $1`, t.ThreadID, t.Seq, t.Time.UnixMilli()); err != nil {
		return t, err
	}
	text := t.Text
	t.ID = tx.db.triggerIDs.next()
	t.Text, t.TextSize = record.Head(text, maxRowText), int64(len(text))
	if t.Attached, t.BodySize = body.Size > 0, body.Size; !t.Attached {
		t.BodySize = t.TextSize
	}
	err = tx.Exec(`INSERT INTO triggers (id, thread_id, seq, kind, source, author, outside, private_to, created, gate,
			gate_reason, reply_channel, reply_to, url, commit_sha, text_size, attached_size, summary, text, second_hand, workspace, deliver_to)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)`,
		t.ID, t.ThreadID, t.Seq, t.Kind, t.Source, t.Author, t.Outside, t.PrivateTo, t.Time.UnixMilli(), t.Gate,
		t.GateReason, t.ReplyTo.Channel, t.ReplyTo.To, t.URL, t.Commit, t.TextSize, body.Size, t.Summary, t.Text, t.SecondHand, t.Workspace,
		t.DeliverTo)
	if err != nil {
		return t, err
	}
	if err := keepLongText(tx, t, text); err != nil {
		return t, err
	}
	if t.Attached {
		if err := keepContent(tx, t.ID, bodyPart, body); err != nil {
			return t, err
		}
	}
	if err := linkTrigger(tx, t); err != nil {
		return t, err
	}
	return t, Announce(tx, t.ID, t.ThreadID, t.PrivateTo)
}

// Trigger returns a Trigger, whoever may see it.
func Trigger(r Reader, id string) (record.Trigger, error) {
	t, err := One(r, ScanTrigger, `SELECT `+TriggerColumns+` FROM triggers t WHERE t.id = $1`, id)
	return t, Found(id, err)
}

// Text returns the whole of what a Trigger says.
func Text(r Reader, t record.Trigger) (string, error) {
	if t.TextSize <= int64(len(t.Text)) {
		return t.Text, nil
	}
	text, err := content(r, t.ID, textPart)
	return string(text), err
}

// Body returns what is attached to a Trigger, or else its whole text.
// Of one that has shrunk, it returns a line that says so, and the digest.
func Body(r Reader, t record.Trigger) ([]byte, error) {
	if t.Attached {
		return content(r, t.ID, bodyPart)
	}
	text, err := Text(r, t)
	return []byte(text), err
}

// Triggers returns a page of a Thread, oldest first.
func Triggers(r Reader, threadID string, span Span) (record.Page[record.Trigger], error) {
	return Paged(r, span, ScanTrigger, `SELECT t.seq, `+TriggerColumns+` FROM triggers t
		WHERE t.thread_id = $3 AND t.seq > $1 ORDER BY t.seq LIMIT $2`, threadID)
}

// Now returns the database's clock.
func Now(r Reader) (time.Time, error) {
	ms, err := Value[int64](r, `SELECT now_ms()`)
	return time.UnixMilli(ms).UTC(), err
}

const (
	stemLength = len(record.TriggerPrefix) + 3
	runLength  = 256
)

// An idRun gives Triggers that follow each other the same random first letters,
// so that they share a page in each index of IDs. Wholly random IDs would cost
// a large store one scattered write apiece. Only the open write uses it.
type idRun struct {
	stem string
	left int
}

func (r *idRun) next() string {
	id := record.TriggerPrefix.New()
	if r.left == 0 {
		r.stem, r.left = id[:stemLength], runLength
	}
	r.left--
	return r.stem + id[stemLength:]
}
