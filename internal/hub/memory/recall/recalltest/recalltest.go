// Package recalltest fills a database for the tests of recall, search and forgetting.
package recalltest

import (
	"cmp"
	"fmt"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Must returns a value, or panics with the error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Thread stores a Thread and returns its ID.
func Thread(tb testing.TB, db *store.DB, t record.Thread) string {
	t.Key = cmp.Or(t.Key, record.ThreadPrefix.New())
	return Must(store.Write(tb.Context(), db, func(tx *store.Tx) (record.Thread, error) { return store.CreateThread(tx, t) })).ID
}

// Add stores a Trigger, which is a message from ada unless it says otherwise.
func Add(tb testing.TB, db *store.DB, t record.Trigger, body string) record.Trigger {
	t.Kind, t.Author, t.Source = cmp.Or(t.Kind, record.KindMessage), cmp.Or(t.Author, "ada"), cmp.Or(t.Source, "api")
	t.Summary, t.Gate = cmp.Or(t.Summary, record.Line(t.Text, record.MaxSummary)), record.StoreOnly
	return Must(store.Write(tb.Context(), db, func(tx *store.Tx) (record.Trigger, error) { return store.AppendTrigger(tx, t, []byte(body)) }))
}

// Say stores a message and returns its ID.
func Say(tb testing.TB, db *store.DB, threadID, text string) string {
	return Add(tb, db, record.Trigger{ThreadID: threadID, Text: text}, "").ID
}

// PerThread is how many Triggers [Seed] puts in one Thread.
const PerThread = 50

// Seed stores many Triggers by bulk SQL, with no events. Their words range from
// those that all have to those that one has.
func Seed(tb testing.TB, db *store.DB, count int) {
	const numbers = `WITH RECURSIVE n (i) AS (SELECT CAST($1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < $2),
		m (i, scattered, words) AS (SELECT i, 1000000000000 + i * 2654435761 % 1000000000000,
			'build of service' || (i % 10) || ' module' || (i % 997) || ' ended in ticket' || i FROM n) `
	const chunk = 1000 * PerThread
	for from := 0; from < count; from += chunk {
		err := db.Write(tb.Context(), func(tx *store.Tx) error {
			return cmp.Or(tx.Exec(numbers+`INSERT INTO threads
				(id, seq, key, title, general, private_to, author, outside, repo, branch, head, ref, last_seq, updated)
				SELECT 'thr_seed_' || (i / 50), i + 1000000, '', '', FALSE, '', '', FALSE, '', '', '', '', 50, 0
				FROM m WHERE i % 50 = 0`, from, min(from+chunk, count)),
				tx.Exec(numbers+`INSERT INTO triggers (id, thread_id, seq, kind, source, author, outside, private_to, created, gate, gate_reason,
					reply_channel, reply_to, url, commit_sha, text_size, attached_size, summary, text)
				SELECT 'trg_' || scattered, 'thr_seed_' || (i / 50), i % 50 + 1, 'message', 'api', 'ada', FALSE, '', now_ms(), 'store', '',
					'', '', '', '', LENGTH(words), 0, words, words FROM m`, from, min(from+chunk, count)))
		})
		if err != nil {
			tb.Fatal(err)
		}
	}
}

// Seeded returns the ID of the ith Trigger of [Seed].
func Seeded(i int) string { return fmt.Sprint("trg_", 1e12+i*2654435761%1e12) }
