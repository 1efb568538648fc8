package list

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/crew"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

type fixture struct {
	*Lister
	t *testing.T
}

func newLister(db *store.DB) *Lister {
	return &Lister{DB: db, Config: config.NewLive(&config.Config{
		People: map[string]config.Person{"sam": {Handles: map[string]string{"github": "Sam-Example", "slack": "U01"}}},
		Places: map[string]config.Place{"incidents": {Target: config.Target{Key: "slack:C1", To: record.Address{Channel: "slack"}}}},
	})}
}

func both(t *testing.T, test func(*testing.T, fixture)) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		f := fixture{newLister(db), t}
		storetest.Write(t, db, func(tx *store.Tx) error { return store.SetNames(tx, f.Config.Now().People) })
		test(t, f)
	})
}

func (f fixture) thread(h record.Thread) string { return rt.Thread(f.t, f.DB, h) }

func (f fixture) pull(number int, repo, author string) string {
	return f.thread(record.Thread{
		ID: fmt.Sprint("thr_pr_", number), Key: fmt.Sprintf("github:%s#%d", repo, number), Title: fmt.Sprint("Pull ", number),
		Repo: repo, Author: author, Ref: fmt.Sprintf("refs/pull/%d/head", number),
	})
}

func (f fixture) close(threadID string, by record.Kind) record.Trigger {
	storetest.Exec(f.t, f.DB, `UPDATE threads SET closed = TRUE WHERE id = $1`, threadID)
	return f.add(record.Trigger{ThreadID: threadID, Kind: by})
}

func (f fixture) add(t record.Trigger) record.Trigger {
	t.Kind, t.Author, t.Source = cmp.Or(t.Kind, record.KindMessage), cmp.Or(t.Author, "ada"), cmp.Or(t.Source, "github")
	t.Gate = cmp.Or(t.Gate, record.Wake)
	return storetest.Append(f.t, f.DB, t)
}

func (f fixture) worker(origin record.Trigger, end record.WorkerState) string {
	return storetest.Must(f.t, f.DB, func(tx *store.Tx) (string, error) {
		w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: "Work.", Apart: true})
		if err == nil && end != "" {
			_, err = crew.Finish(tx, w, crew.Ending{State: end, Text: "Which port?"})
		}
		return w.ID, err
	})
}

func (f fixture) list(viewer store.Viewer, q Query, limit int) Listing {
	f.t.Helper()
	q.What = cmp.Or(q.What, Triggers)
	page, err := f.List(f.t.Context(), viewer, q, limit)
	if err != nil {
		f.t.Fatalf("%+v: %v", q, err)
	}
	return page
}

func idsOf(items []Item) (ids []string) {
	for _, item := range items {
		ids = append(ids, item.ID)
	}
	return ids
}

// expect checks what a query gives, one to a page, and its total.
func (f fixture) expect(viewer store.Viewer, q Query, want ...string) {
	f.t.Helper()
	var got []string
	for more := true; more; {
		page := f.list(viewer, q, 1)
		if page.Total != len(want) || page.Over {
			f.t.Errorf("%+v has the total %+v, want %d", q, page.Tally, len(want))
		}
		got, more, q.Cursor = append(got, idsOf(page.Items)...), page.HasMore, page.NextCursor
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		f.t.Errorf("%+v gives %q, want %q", q, got, want)
	}
}

func TestFiltersAreReadAsPeopleTypeThem(t *testing.T) {
	both(t, func(t *testing.T, f fixture) {
		open, merged, dropped := f.pull(1, "Acme/Pay", "sam-example"), f.pull(2, "Acme/Pay", "ada"), f.pull(3, "other/pay", "ada")
		request := f.thread(record.Thread{Repo: "acme/web", Ref: "refs/merge-requests/4/head"})
		issue, commit := f.thread(record.Thread{Repo: "acme/web"}), f.thread(record.Thread{Repo: "acme/web", Head: "abc1234"})
		room, nextDoor := f.thread(record.Thread{Key: "slack:C1:17.5"}), f.thread(record.Thread{Key: "slack:C12:17.5"})
		topic := f.thread(record.Thread{Key: store.TopicPrefix + "retries"})
		comment := f.add(record.Trigger{ThreadID: open, Author: "SAM-example"})
		said := f.add(record.Trigger{ThreadID: room, Source: "slack", Author: "U01"})
		typed := f.add(record.Trigger{ThreadID: topic, Source: "api", Author: "sam"})
		f.add(record.Trigger{ThreadID: nextDoor, Source: "slack"})
		merge, onGitLab := f.close(merged, "pr_merged"), f.close(request, "mr_merged")
		f.close(dropped, "pr_closed")

		for _, author := range []string{"sam", "Sam", "@sam-example", "u01"} {
			f.expect("", Query{Author: author}, comment.ID, said.ID, typed.ID)
		}
		for _, kind := range []string{"pr_merged", "merged", "Merges", "mr_merged, release"} {
			f.expect("", Query{Kind: kind}, merge.ID, onGitLab.ID)
		}
		for _, repo := range []string{"acme/pay", "ACME/PAY", "https://github.com/acme/pay.git"} {
			f.expect("", Query{Repo: repo}, comment.ID, merge.ID)
		}
		f.expect("", Query{Repo: "web", Kind: "merged", Author: "ada", Since: "1h"}, onGitLab.ID)
		f.expect("", Query{Place: "#Incidents"}, said.ID)
		f.expect("", Query{Place: "retries"}, typed.ID)
		f.expect("", Query{Place: open}, comment.ID)
		f.expect("", Query{Until: "1h"})
		f.expect("", Query{What: Threads, State: "open"}, open, issue)
		f.expect("", Query{What: Threads, State: "Open", Kind: "PRs", Repo: "acme/pay", Since: "1h"}, open)
		f.expect("", Query{What: Threads, State: "merged", Since: "1h", Until: "tomorrow"}, merged, request)
		f.expect("", Query{What: Threads, State: "closed"}, dropped)
		f.expect("", Query{What: Threads, Kind: "commit"}, commit)
		f.expect("", Query{What: Threads, Author: "sam"}, open, room, topic)
		f.expect("", Query{What: Threads, Place: "incidents"}, room)
		f.expect("", Query{What: Threads, Until: "1h"})

		queued, blocked, done := f.worker(comment, ""), f.worker(said, record.WorkerBlocked), f.worker(merge, record.WorkerDone)
		f.expect("", Query{What: Workers, State: "open"}, queued, blocked)
		f.expect("", Query{What: Workers, State: "done,blocked", Since: "1h"}, done, blocked)
		f.expect("", Query{What: Workers, Author: "sam", Repo: "acme/pay"}, queued)
		f.expect("", Query{What: Workers, Place: "incidents"}, blocked)

		for q, want := range map[Query]string{
			{What: "jobs"}:                       "triggers, threads, workers",
			{What: Triggers, Kind: "party"}:      "message, mr_merged, pr_closed, pr_merged",
			{What: Triggers, State: "open"}:      "has no state",
			{What: Triggers, Repo: "pay"}:        "acme/pay or other/pay",
			{What: Triggers, Repo: "x'; --\x00"}: "acme/pay, acme/web, other/pay",
			{What: Triggers, Author: "nobody"}:   "[people]: sam",
			{What: Triggers, Place: "%"}:         "chat, incidents",
			{What: Triggers, Cursor: "17"}:       "not a cursor",
			{What: Threads, State: "done"}:       "open, closed, merged",
			{What: Workers, State: "merged"}:     "open, queued, running",
			{What: Triggers, Cursor: f.list("", Query{Kind: "message"}, 1).NextCursor}: "another list",
		} {
			if _, err := f.List(t.Context(), "", q, 0); !record.Refused(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("%+v gives %v, want a refusal with %q", q, err, want)
			}
		}
	})
}

func TestPagesHaveNoGapAndNoRepeatWhileWritersAppend(t *testing.T) {
	both(t, func(t *testing.T, f fixture) {
		rt.Seed(t, f.DB, 300) // Many have one millisecond.
		seen := map[string]int{}
		for q, more := (Query{Since: "1h", Kind: "message,reply"}), true; more; {
			page := f.list("", q, 41)
			for _, item := range page.Items {
				seen[item.ID]++
			}
			f.add(record.Trigger{ThreadID: "thr_seed_0"})
			// A later page keeps the period of the first.
			q.Cursor, q.Since, more = page.NextCursor, "now", page.HasMore
		}
		for i := range 300 {
			if seen[rt.Seeded(i)] != 1 {
				t.Fatalf("%s was listed %d times", rt.Seeded(i), seen[rt.Seeded(i)])
			}
		}
	})
}

func TestTotalsAreThoseOfAPlainCount(t *testing.T) {
	both(t, func(t *testing.T, f fixture) {
		start := time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC)
		rt.Noise(t, f.DB, 0, 2400, start, start.Add(48*time.Hour))
		storetest.Exec(t, f.DB, `UPDATE triggers SET private_to = 'sam' WHERE seq = 3`)
		storetest.Exec(t, f.DB, `UPDATE triggers SET forgotten = TRUE WHERE seq = 12`)
		storetest.Exec(t, f.DB, `UPDATE triggers SET created = created + 7200000 WHERE seq = 13`)
		storetest.Exec(t, f.DB, `DELETE FROM triggers WHERE seq = 14`)
		for _, minutes := range [][2]int{{0, 0}, {0, 601}, {90, 0}, {60, 1440}, {61, 100}, {100, 130}, {45, 2000}} {
			var q Query
			since, until := time.Unix(0, 0), start.AddDate(1, 0, 0)
			if minutes[0] > 0 {
				since = start.Add(time.Duration(minutes[0]) * time.Minute)
				q.Since = since.Format(time.RFC3339)
			}
			if minutes[1] > 0 {
				until = start.Add(time.Duration(minutes[1]) * time.Minute)
				q.Until = until.Format(time.RFC3339)
			}
			for _, viewer := range []store.Viewer{"", "sam"} {
				var want Tally
				err := want.add(f.DB.Read(t.Context()), sql(`SELECT kind, COUNT(*) FROM triggers
					WHERE created >= ? AND created < ? AND NOT forgotten AND private_to IN ('', ?) GROUP BY 1`,
					since.UnixMilli(), until.UnixMilli(), viewer))
				if got := f.list(viewer, q, 1); got.Total != want.Total || got.Over || !maps.Equal(got.Counts, want.Counts) || err != nil {
					t.Errorf("%+v has %+v for %q, want %+v, %v", q, got.Tally, viewer, want, err)
				}
			}
		}
		if got := f.list("", Query{Repo: "pay"}, 1).Tally; got.Total != maxCounted || !got.Over || got.Counts != nil {
			t.Errorf("a count that stopped is %+v", got)
		}
	})
}

func TestAnEarlierStoreIsCounted(t *testing.T) {
	t.Parallel()
	storetest.BothLocations(t, func(t *testing.T, location string) {
		old := rt.Must(store.OpenUpTo(t.Context(), location, 30))
		rt.Seed(t, old, 150)
		if err := old.Close(); err != nil {
			t.Fatal(err)
		}
		f := fixture{newLister(storetest.OpenAt(t, location)), t}
		f.add(record.Trigger{})
		for _, q := range []Query{{}, {Since: "2h"}} {
			if got := f.list("", q, 1); got.Total != 151 {
				t.Errorf("%+v has %+v", q, got.Tally)
			}
		}
	})
}

func TestNothingPrivateForgottenOrFromAStrangerIsShown(t *testing.T) {
	both(t, func(t *testing.T, f fixture) {
		room := f.thread(record.Thread{Key: "slack:C1:1", Title: "hush", Repo: "acme/hush"})
		told := f.add(record.Trigger{ThreadID: room, Kind: "hush_kind", Author: "hush", Summary: "hush"})
		worker := f.worker(told, record.WorkerBlocked)
		storetest.Write(t, f.DB, func(tx *store.Tx) error {
			_, err := store.Seclude(tx, "room:slack:C1", "slack:C1", "", "")
			return cmp.Or(err, crew.Seclude(tx, "room:slack:C1"))
		})
		gone := f.add(record.Trigger{Summary: "hush"})
		storetest.Write(t, f.DB, func(tx *store.Tx) error { return store.ForgetTrigger(tx, gone) })
		theirs := f.thread(record.Thread{Title: "hush", Author: "hush-too", Outside: true, Repo: "acme/pay", Base: "main"})
		for _, kind := range []record.Kind{"pr_opened", record.KindMessage, record.KindCIFailed, "pr_merged"} {
			f.add(record.Trigger{ThreadID: theirs, Kind: kind, Author: "hush-too", Summary: "hush", Outside: true})
		}
		f.add(record.Trigger{ThreadID: theirs, Kind: "pr_closed", Summary: "hush", SecondHand: true})

		for _, q := range []Query{
			{What: Triggers}, {What: Threads}, {What: Workers}, {What: Digested}, {What: Triggers, Place: "incidents"},
			{What: Triggers, Kind: "x"}, {What: Threads, Repo: "x"}, {What: Triggers, Author: "x"},
		} {
			text, err := f.answer(t.Context(), "sam", q, 4000)
			text += fmt.Sprint(err)
			for _, hidden := range []string{"hush", room, told.ID, worker, gone.ID} {
				if strings.Contains(text, hidden) {
					t.Errorf("%+v shows %s:\n%s", q, hidden, text)
				}
			}
		}
		if got := f.list("sam", Query{}, 0); got.Total != 5 {
			t.Errorf("the total is %+v", got.Tally)
		}
		f.expect("room:slack:C1", Query{Author: "hush"}, told.ID)
		f.expect("room:slack:C1", Query{What: Workers}, worker)
	})
}

// The indexes repeat expressions of the queries, and a query that came to differ would quietly read a whole table.
func TestRareThingsAreFoundByAnIndex(t *testing.T) {
	t.Parallel()
	r := storetest.OpenAt(t, filepath.Join(t.TempDir(), "earshot.db")).Read(t.Context())
	for index, rows := range map[string]clause{
		"threads_open":         filter{repo: "a/b"}.threadRows([]string{"open"}, []string{"pr"}),
		"threads_closed":       filter{}.threadRows([]string{"merged"}, nil),
		"triggers_merging":     filter{}.threadRows([]string{"closed"}, nil),
		"triggers_waking":      rt.Must(filter{}.scans([]string{"message"}, isWaking, 0))[0].from(filter{}, top),
		"triggers_by_time":     rt.Must(filter{}.scans(nil, "", 0))[0].from(filter{}, top),
		"triggers_by_author":   rt.Must(filter{authors: []string{"a"}}.scans(nil, "", 0))[0].from(filter{}, top),
		"threads_by_kind":      filter{}.threadRows(nil, []string{"issue"}),
		"threads_by_repo":      filter{repo: "a/b"}.threadRows(nil, nil),
		"threads_by_author":    filter{authors: []string{"a"}}.threadRows(nil, nil),
		"triggers_opening":     filter{authors: []string{"a", "b"}}.threadRows(nil, nil),
		"thread_keys_by_start": filter{place: threadsUnder("a_b", "c")}.threadRows(nil, nil),
	} {
		plan, err := all(r, store.Fields(func(detail *string) []any { return []any{new(int), new(int), new(int), detail} }),
			sql(`EXPLAIN QUERY PLAN SELECT * ?`, rows))
		if !strings.Contains(strings.Join(plan, "\n"), index) || slices.Contains(plan, "SCAN h") {
			t.Errorf("%s is not used: %q, %v", index, plan, err)
		}
	}
}

func TestAKindFindsWhatIsStoredAsAnother(t *testing.T) {
	both(t, func(t *testing.T, f fixture) {
		onHost := func(summary string) record.Trigger {
			return record.Trigger{Summary: summary, URL: "https://git.example/a/b"}
		}
		plain, asking := f.add(record.Trigger{Kind: "issue_opened"}), f.add(onHost("ada opened issue #2 in a/b: @earshot fix it"))
		approval := f.add(onHost("ada approved PR #3 in a/b"))
		comment := f.add(onHost("ada commented on PR #3 in a/b: ada approved PR #3"))
		broken := f.add(record.Trigger{Kind: "deployment", Summary: "The deployment of a to b in c: failed"})
		f.add(record.Trigger{Kind: "deployment", Summary: "The deployment of a to b in c: success"})
		f.expect("", Query{Kind: "issue_opened"}, plain.ID, asking.ID)
		f.expect("", Query{Kind: "approved,issue_opened,deployment_failed"}, plain.ID, asking.ID, approval.ID, broken.ID)
		f.expect("", Query{Kind: "approved,message"}, asking.ID, approval.ID, comment.ID)
	})
}
