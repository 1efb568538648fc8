package outbox

import (
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Record stores a message that a tool has sent by itself, such as a review, and counts it towards the cap on replies.
func Record(tx *store.Tx, m Message) (record.Trigger, error) {
	to := m.To
	m.To = record.Address{}
	t, err := Post(tx, m)
	if err != nil {
		return t, err
	}
	return t, tx.Exec(`INSERT INTO outbox (id, seq, lane, channel, address, thread_id, record_id, approval, payload, created, state)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM outbox), $1, $2, $3, $4, $5, '', '', now_ms(), 'sent')`,
		record.OutboxPrefix.New(), to.Channel, to.To, m.ThreadID, t.ID)
}

// SentLately counts what has been sent within the last hour in a Thread, or to an address.
func SentLately(r store.Reader, threadID string, to record.Address) (int, error) {
	return store.Value[int](r, `SELECT COUNT(*) FROM outbox WHERE state = 'sent' AND created > now_ms() - $1
		AND ($2 <> '' AND thread_id = $2 OR channel = $3 AND address = $4)`, time.Hour.Milliseconds(), threadID, to.Channel, to.To)
}
