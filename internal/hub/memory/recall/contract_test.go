package recall_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/recall"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

var guarantees = map[string]func(*testing.T, *store.DB){
	"an ID is never reused":            neverReused,
	"lookup is exact":                  exact,
	"lookup is by index":               indexed,
	"an unknown ID is refused":         unknownIsRefused,
	"pages have no gap and no repeats": pagesWhileWriting,
}

// TestContract holds the four guarantees, which every store must keep.
func TestContract(t *testing.T) {
	for name, guarantee := range guarantees {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			storetest.Both(t, guarantee)
		})
	}
}

func open(t *testing.T, db *store.DB, q recall.Query) recall.Result {
	t.Helper()
	result, err := recall.Recall(db.Read(t.Context()), "", q)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func refusal(t *testing.T, db *store.DB, id string) error {
	_, err := recall.Recall(db.Read(t.Context()), "", recall.Query{ID: id})
	return err
}

func neverReused(t *testing.T, db *store.DB) {
	pull := record.Thread{ID: "thr_pr_412", Key: "github:acme/pay#412"}
	first := rt.Thread(t, db, pull)
	said := rt.Say(t, db, first, "hello")
	rt.Must((&forget.Eraser{DB: db, Index: &search.Index{DB: db}}).Forget(t.Context(), "", first))
	if second := rt.Thread(t, db, pull); second == first {
		t.Errorf("%s names a second Thread", first)
	}
	for _, id := range []string{first, said} {
		if err := refusal(t, db, id); !errors.Is(err, record.ErrForgotten) {
			t.Errorf("%s: %v, want it forgotten", id, err)
		}
	}
}

func TestIDsSurviveReopening(t *testing.T) {
	for name, place := range map[string]func(testing.TB) string{
		"sqlite": func(tb testing.TB) string { return filepath.Join(tb.TempDir(), "earshot.db") }, "postgres": storetest.Postgres,
	} {
		t.Run(name, func(t *testing.T) {
			location := place(t)
			db := storetest.OpenAt(t, location)
			q := recall.Query{ID: rt.Say(t, db, rt.Thread(t, db, record.Thread{}), "hello")}
			before := open(t, db, q).String()
			if err := db.Close(); err != nil {
				t.Fatal(err)
			}
			if after := open(t, storetest.OpenAt(t, location), q).String(); after != before {
				t.Errorf("%q became %q", before, after)
			}
		})
	}
}

func exact(t *testing.T, db *store.DB) {
	rt.Seed(t, db, 200)
	for i := 0; i < 200; i += 7 {
		if got := open(t, db, recall.Query{ID: rt.Seeded(i)}); !strings.HasSuffix(got.Text, fmt.Sprint("ticket", i)) {
			t.Errorf("Trigger %d is %q", i, got.Text)
		}
	}
}

// indexed asks the planner, as a clock would make the test depend on the machine.
func indexed(t *testing.T, db *store.DB) {
	for _, table := range []string{"triggers", "threads", "workers", "jobs", "notes", "steps", "calls"} {
		var plan string
		storetest.Write(t, db, func(tx *store.Tx) (err error) {
			query := `SELECT forgotten FROM ` + table + ` WHERE id = 'x'`
			if db.Shared() {
				err = tx.Exec(`SET LOCAL enable_seqscan = off`)
				plan = rt.Must(store.Value[string](tx, `EXPLAIN `+query))
				return err
			}
			return store.Each(tx, func(row store.Row) error { return row.Scan(new(any), new(any), new(any), &plan) }, `EXPLAIN QUERY PLAN `+query)
		})
		if !strings.Contains(strings.ToLower(plan), "index") {
			t.Errorf("%s is read by %q", table, plan)
		}
	}
}

func unknownIsRefused(t *testing.T, db *store.DB) {
	id := rt.Say(t, db, rt.Thread(t, db, record.Thread{ID: "thr_pr_412"}), "hello")
	for _, near := range []string{
		"", "trg_", "trg_%", id[:len(id)-1], id + "a", id + " ", id + "\x00", strings.ToUpper(id), "wkr" + id[3:], "nte" + id[3:], "thr_pr_41", "thr_pr_4_2", "trg_\xff",
	} {
		if err := refusal(t, db, near); !errors.Is(err, record.ErrNotFound) {
			t.Errorf("%q: %v, want not found", near, err)
		}
	}
}

func pagesWhileWriting(t *testing.T, db *store.DB) {
	const writers, each = 4, 20
	thread := rt.Thread(t, db, record.Thread{})
	var early []string
	for range 30 {
		early = append(early, rt.Say(t, db, thread, "early"))
	}
	newest := open(t, db, recall.Query{ID: thread, Tokens: recall.MinTokens})
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for range each {
				rt.Say(t, db, thread, "late")
			}
		})
	}
	defer writing.Wait()

	backwards := record.IDsIn(newest.Text)[1:]
	for page := newest; page.HasMore; {
		page = open(t, db, recall.Query{ID: thread, Cursor: page.NextCursor, Tokens: recall.MinTokens})
		backwards = append(backwards, record.IDsIn(page.Text)[1:]...)
	}
	if slices.Reverse(backwards); !newest.HasMore || !slices.Equal(backwards, early) {
		t.Errorf("recall listed %v, want %v in several pages", backwards, early)
	}

	for cursor, seen := "", int64(0); seen < int64(len(early)+writers*each); {
		changed := db.Changed(store.EventsTopic)
		page := rt.Must(store.Triggers(db.Read(t.Context()), thread, store.Span{Cursor: cursor, Limit: 7}))
		for _, trigger := range page.Items {
			if seen++; trigger.Seq != seen {
				t.Fatalf("position %d came as number %d", trigger.Seq, seen)
			}
		}
		if cursor = page.NextCursor; len(page.Items) == 0 {
			<-changed
		}
	}
}
