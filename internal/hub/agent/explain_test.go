package agent

import (
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
)

func TestALongBacklogGetsOneNoticeInItsThread(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		for range 3 {
			deliver(t, db)
		}
		storetest.Write(t, db, func(tx *store.Tx) error { return tx.Exec(`UPDATE mailbox SET created = 1 WHERE seq < 3`) })
		for range 2 {
			if _, err := (&Scheduler{DB: db}).explainDelays(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		notices, _ := store.Value[int](db.Read(t.Context()), `SELECT COUNT(*) FROM triggers WHERE kind = 'notice'`)
		if left, err := store.Value[int](db.Read(t.Context()), `SELECT COUNT(*) FROM mailbox WHERE NOT explained`); notices != 1 || left != 0 || err != nil {
			t.Errorf("%d notices leave %d messages unexplained (%v)", notices, left, err)
		}
	})
}
