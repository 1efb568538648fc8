package prune

import (
	"slices"
	"testing"

	"earshot/internal/hub/console"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func post(t *testing.T, db *store.DB, topic, text string) (posted record.Trigger) {
	storetest.Write(t, db, func(tx *store.Tx) error {
		thread, err := store.LocalThread(tx, topic)
		if err == nil {
			posted, err = outbox.Post(tx, outbox.Message{ThreadID: thread, Kind: record.KindMessage, Text: text, To: record.Address{Channel: "mail"}})
		}
		return err
	})
	return posted
}

func TestPruningKeepsWhatIsStillNeeded(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		r, index := db.Read(t.Context()), &search.Index{DB: db}
		if err := index.CatchUp(t.Context()); err != nil {
			t.Fatal(err)
		}
		early := post(t, db, "topic", "The heron was never indexed.")
		for range 4 {
			post(t, db, "topic", "more")
		}
		storetest.Exec(t, db, `UPDATE outbox SET created = CASE seq WHEN 2 THEN now_ms() ELSE 1 END, state = CASE seq WHEN 3 THEN 'failed' WHEN 4 THEN 'pending' ELSE 'sent' END`)
		storetest.Exec(t, db, `INSERT INTO console_passes VALUES ('expired', '', 1), ('valid', '', now_ms() + 600000)`)
		storetest.Exec(t, db, `WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 2500) INSERT INTO events SELECT i, $1, '', '' FROM n`, early.ID)
		storetest.Exec(t, db, `INSERT INTO events VALUES ($1, '', '', '')`, 2*store.KeptEvents)
		if err := All(t.Context(), db, store.PruneEvents, outbox.PruneSent, console.PrunePasses); err != nil {
			t.Fatal(err)
		}
		for query, want := range map[string][]string{
			`SELECT seq FROM events`: {"200000"}, `SELECT seq FROM outbox ORDER BY seq`: {"2", "3", "4", "5"}, `SELECT hash FROM console_passes`: {"valid"},
		} {
			if got, err := store.Column[string](r, query); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s gives %q, %v", query, got, err)
			}
		}

		late := post(t, db, "topic", "later")
		if page, err := store.Events(r, "", store.Span{Cursor: "1"}); err != nil || page.Items[len(page.Items)-1].ID != late.ID || page.NextCursor != "200001" {
			t.Errorf("a pruned cursor gives %+v, %v", page, err)
		}
		err := index.CatchUp(t.Context())
		if indexed, _ := store.Exists(r, `SELECT 1 FROM search_docs WHERE record_id = $1`, early.ID); err != nil || !indexed {
			t.Errorf("a record whose event was pruned is not indexed: %v", err)
		}
	})
}
