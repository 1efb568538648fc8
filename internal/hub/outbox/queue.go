package outbox

import (
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// An Item is one thing to send.
type Item struct {
	To       record.Address
	ThreadID string
	// RecordID names the Trigger whose text is sent or, with a Payload, what the
	// payload is about.
	RecordID string
	Payload  string
	Approval string
	// Place is set for a post in one.
	Place string
}

// Queue adds an item. Texts for one address leave in order; a payload waits for
// nothing.
func Queue(tx *store.Tx, item Item) error {
	id := record.OutboxPrefix.New()
	lane := id
	if item.Payload == "" {
		lane = store.Fingerprint(item.To.Channel, item.To.To)
	}
	tx.Hint(Topic)
	return tx.Exec(`INSERT INTO outbox (id, seq, lane, channel, address, thread_id, record_id, approval, payload, place, created)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM outbox), $2, $3, $4, $5, $6, $7, $8, $9, now_ms())`,
		id, lane, item.To.Channel, item.To.To, item.ThreadID, item.RecordID, item.Approval, item.Payload, item.Place)
}

// Hasten has what is pending about a record tried again now.
func Hasten(tx *store.Tx, recordID string) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE outbox SET due_at = 0 WHERE state = 'pending' AND record_id = $1`, recordID)
}

// DropForgotten empties the items of all that is forgotten, and sends none that still wait.
func DropForgotten(tx *store.Tx) error {
	return tx.Exec(`UPDATE outbox SET payload = '', error = '', address = '', place = '',
			state = CASE WHEN state = 'pending' THEN 'failed' ELSE state END
		WHERE (address <> '' OR state = 'pending') AND (EXISTS (SELECT 1 FROM triggers t WHERE t.id = outbox.record_id AND t.forgotten)
			OR EXISTS (SELECT 1 FROM jobs j WHERE j.id = outbox.record_id AND j.forgotten))`)
}

// keepSent is far beyond the hour over which a Thread's replies are counted.
const keepSent = 7 * 24 * time.Hour

// PruneSent deletes up to so many old items, and reports whether there were any.
// The newest always stays, or its number would be given out again.
func PruneSent(tx *store.Tx, limit int) (bool, error) {
	return tx.Changed(`DELETE FROM outbox WHERE seq IN (SELECT seq FROM outbox
		WHERE state = 'sent' AND created < now_ms() - $1 AND seq < (SELECT MAX(seq) FROM outbox) LIMIT $2)`, keepSent.Milliseconds(), limit)
}
