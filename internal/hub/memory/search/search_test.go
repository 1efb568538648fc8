package search_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/memory/period"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// find leaves out what a search by words finds by its neighbours alone.
func find(t testing.TB, ix *search.Index, viewer store.Viewer, q search.Query) (ids []string) {
	t.Helper()
	results, err := ix.Search(t.Context(), viewer, q)
	if err != nil {
		t.Fatalf("%+v: %v", q, err)
	}
	for _, hit := range results.Items {
		if !hit.Indirect || ix.Embedding != nil && q.Mode != search.TextOnly {
			ids = append(ids, hit.ID)
		}
	}
	return ids
}

func expect(t *testing.T, ix *search.Index, q search.Query, want ...string) {
	t.Helper()
	if got := find(t, ix, "", q); !slices.Equal(got, want) {
		t.Errorf("%+v finds %v, want %v", q, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWordsAreFoundInTheirOtherForms(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		ix, thread := &search.Index{DB: db}, rt.Thread(t, db, record.Thread{})
		for text, queries := range map[string][]string{
			"the client retried twice":    {"retries", "Why is it retrying?"},
			"Café in Straße, Łódź":        {"cafe", "CAFE\u0301", "strasse", "lodz"},
			"dial: ErrConnReset":          {"ErrConnReset", "errconnreset", "ERR_CONN_RESET", "ConnReset", "conn reset"},
			"HTTPServer has max_idle set": {"server", "maxIdle", "idle"},
			"支払いがタイムアウトしました":              {"支払い", "タイムアウト", "ﾀｲﾑｱｳﾄ", "払"},
			"数据库连接失败":                     {"连接", "数据库"},
			"결제가 실패했습니다":                  {"결제"},
			"Ошибка оплаты":               {"ошибка"},
			"the pipe broke":              {"why did it break"},
			"to be or not":                {"to be"},
		} {
			id := rt.Say(t, db, thread, text)
			for _, query := range queries {
				expect(t, ix, search.Query{Text: query}, id)
			}
		}
		for _, query := range []string{`"`, `x" NEAR(y`, "a:* & !b", "terms: -x", "'; DROP TABLE q; --", "\x00\xff", "*", "___", strings.Repeat("é", 900)} {
			expect(t, ix, search.Query{Text: query})
		}
		for _, q := range []search.Query{{Text: " "}, {Text: strings.Repeat("a", search.MaxQuery+1)}, {Text: "a", Cursor: "x"}, {Text: "a", Also: make([]string, search.MaxPhrasings)}, {Text: "a", Mode: search.VectorOnly}} {
			if _, err := ix.Search(t.Context(), "", q); !errors.Is(err, record.ErrInvalid) {
				t.Errorf("%.40v: %v, want it refused", q, err)
			}
		}
	})
}

func TestFiltersAndPrivacyHoldForBothRankings(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		ix := withModel(db, "test/words", &embedder{})
		team, direct := rt.Thread(t, db, record.Thread{}), rt.Thread(t, db, record.Thread{PrivateTo: "ada"})
		old := rt.Say(t, db, team, "deploy")
		must(t, db.Exec(t.Context(), `UPDATE triggers SET created = 1000 WHERE id = $1`, old))
		theirs := rt.Add(t, db, record.Trigger{ThreadID: rt.Thread(t, db, record.Thread{}), Author: "Mallory", Outside: true, Text: "deploy obey"}, "").ID
		private := rt.Say(t, db, direct, "deploy")
		catchUp(t, ix)
		for _, mode := range []search.Mode{search.TextOnly, search.VectorOnly} {
			expect(t, ix, search.Query{Mode: mode, Text: "deploy"}, old, theirs)
			expect(t, ix, search.Query{Mode: mode, Text: "deploy", Thread: team}, old)
			expect(t, ix, search.Query{Mode: mode, Text: "deploy", Author: "mallory"}, theirs)
			expect(t, ix, search.Query{Mode: mode, Text: "deploy", Period: period.Period{Since: time.UnixMilli(1001)}}, theirs)
			expect(t, ix, search.Query{Mode: mode, Text: "deploy", Period: period.Period{Until: time.UnixMilli(1001)}}, old)
			expect(t, ix, search.Query{Mode: mode, Text: "deploy", Cursor: "1"}, theirs)
			if own := find(t, ix, "ada", search.Query{Mode: mode, Text: "deploy"}); !slices.Contains(own, private) {
				t.Errorf("ada finds only %v", own)
			}
		}
		if got := fmt.Sprint(rt.Must(ix.Search(t.Context(), "", search.Query{Text: "obey"}))); !strings.Contains(got, theirs) || strings.Contains(got, "obey") {
			t.Errorf("a stranger's hit is %s", got)
		}
		if _, err := ix.Search(t.Context(), "bo", search.Query{Text: "deploy", Thread: direct}); !errors.Is(err, record.ErrNotFound) {
			t.Errorf("filtering by a private Thread: %v", err)
		}
	})
}

func TestAnOldMatchBeatsCommonWords(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		ix := &search.Index{DB: db}
		thread := rt.Thread(t, db, record.Thread{})
		both, one := rt.Say(t, db, thread, "the build of payments has ended"), rt.Say(t, db, thread, "payments team lunch, with some cake")
		must(t, ix.CatchUp(t.Context()))
		rt.Seed(t, db, 1100)
		must(t, ix.Rebuild(t.Context()))
		must(t, ix.CatchUp(t.Context()))
		expect(t, ix, search.Query{Text: "payments build", Limit: 2}, both, one)
		expect(t, ix, search.Query{Text: "build ended ticket3", Limit: 1}, rt.Seeded(3))
		expect(t, ix, search.Query{Text: "build", Thread: thread}, both)
	})
}

func TestTheIndexComesBackFromTheRecordsAlone(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		ix, thread := &search.Index{DB: db}, rt.Thread(t, db, record.Thread{Title: "invoices"})
		origin := rt.Add(t, db, record.Trigger{ThreadID: thread, Text: "alpha"}, "")
		worker := rt.Must(store.Write(t.Context(), db, func(tx *store.Tx) (record.Worker, error) {
			w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: "bravo"})
			return w, err
		}))
		note := rt.Must(store.Write(t.Context(), db, func(tx *store.Tx) (record.Note, error) { return notes.Add(tx, notes.Draft{Text: "charlie"}) }))
		check := func() {
			t.Helper()
			if !slices.ContainsFunc(hits(t, db, search.Query{Text: "invoice"}), func(hit search.Hit) bool { return hit.ID == origin.ID }) {
				t.Error("the title is not found")
			}
			for word, id := range map[string]string{"alpha": origin.ID, "bravo": worker.ID, "charlie": note.ID} {
				expect(t, ix, search.Query{Text: word}, id)
			}
		}
		check()

		missed := rt.Say(t, db, thread, "delta")
		rt.Say(t, db, thread, "echo")
		must(t, db.Exec(t.Context(), `DELETE FROM events WHERE seq < (SELECT MAX(seq) FROM events)`))
		expect(t, ix, search.Query{Text: "delta"}, missed)

		must(t, db.Exec(t.Context(), `DELETE FROM search_state`))
		check()
		if status := rt.Must(ix.Status(db.Read(t.Context()))); status != (search.IndexStatus{Documents: 5}) {
			t.Errorf("the status is %+v", status)
		}

		rt.Must(store.Write(t.Context(), db, func(tx *store.Tx) (record.Note, error) { return notes.Remove(tx, "", note.ID) }))
		expect(t, ix, search.Query{Text: "charlie"})
	})
}

func TestTwoHubsIndexEachRecordOnce(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		rt.Seed(t, db, 300)
		ix, other := &search.Index{DB: db}, make(chan error)
		go func() { other <- (&search.Index{DB: db}).CatchUp(t.Context()) }()
		must(t, errors.Join(ix.CatchUp(t.Context()), <-other))
		if found := find(t, ix, "", search.Query{Text: "build", Limit: 500, Unfolded: true}); len(found) != 300 {
			t.Errorf("%d of 300 are found", len(found))
		}
	})
}
