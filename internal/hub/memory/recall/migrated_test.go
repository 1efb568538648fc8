package recall_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/recall"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/ops/prune"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// releasedSchema is the last migration of the last release.
const releasedSchema = 11

// releasedLogs writes a store as the last release did, with a log on each of two Triggers and in each of two jobs.
// The first of each is old.
func releasedLogs(t *testing.T, location, log string) (triggers, jobs []string) {
	db := rt.Must(store.OpenUpTo(t.Context(), location, releasedSchema))
	defer db.Close()
	storetest.Exec(t, db, `INSERT INTO threads (id, seq, key, title, general, private_to, author, outside, repo, branch, head, ref, last_seq, updated)
		VALUES ('thr_old', 1, 'old', '', FALSE, '', '', FALSE, '', '', '', '', 2, 0)`)
	for i, made := range []int64{1, time.Now().UnixMilli()} {
		trigger, job := record.TriggerPrefix.New(), record.JobPrefix.New()
		triggers, jobs = append(triggers, trigger), append(jobs, job)
		storetest.Exec(t, db, `INSERT INTO triggers (id, thread_id, seq, kind, source, author, outside, private_to, created, gate, gate_reason,
				reply_channel, reply_to, url, commit_sha, text_size, attached_size, summary, text)
			VALUES ($1, 'thr_old', $2, 'ci_failed', 'api', 'ada', FALSE, '', $3, 'store', '', '', '', '', '', 6, $4, 'failed', 'failed')`,
			trigger, i+1, made, len(log))
		storetest.Exec(t, db, `INSERT INTO contents VALUES ($1, 'body', $2)`, trigger, []byte(log))
		storetest.Exec(t, db, `INSERT INTO jobs (id, seq, private_to, caller, key, fingerprint, worker_id, thread_id, runner, quick, awaited,
				status, output_size, created, ended, callback_url, progress, command, spec)
			VALUES ($1, $2, '', '', $1, '', '', 'thr_old', '', FALSE, FALSE, 'failed', $3, $4, $4, '', '', 'make', '')`, job, i+1, len(log), made)
		for at := 0; at < len(log); at += 7001 {
			storetest.Exec(t, db, `INSERT INTO job_output VALUES ($1, $2, $3)`, job, at, []byte(log[at:min(at+7001, len(log))]))
		}
	}
	return triggers, jobs
}

// pagesOf reads a record in every way that has a position.
func pagesOf(t *testing.T, db *store.DB, id string) (all string) {
	all = open(t, db, recall.Query{ID: id, Grep: "error|step 77"}).String() + open(t, db, recall.Query{ID: id, Cursor: "line:900"}).String()
	for page := (recall.Result{HasMore: true}); page.HasMore; all += page.String() {
		page = open(t, db, recall.Query{ID: id, Cursor: page.NextCursor})
	}
	return all
}

// TestContractOverMigratedData holds the guarantees in a store of the last release, at each stage of its records' lives.
func TestContractOverMigratedData(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&lines, "step %d of the café's build is fine\n", i+1)
	}
	log := lines.String() + "error: the kettle is missing\n"
	for stage, name := range []string{"as released", "compressed", "shrunk"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			storetest.BothLocations(t, func(t *testing.T, location string) {
				triggers, jobs := releasedLogs(t, location, log)
				db, before := storetest.OpenAt(t, location), map[string]string{}
				for _, id := range append(triggers, jobs...) {
					if before[id] = pagesOf(t, db, id); !strings.Contains(before[id], "> step 1234 of the café's build is fine\n") {
						t.Fatalf("%s has lost its log", id)
					}
				}
				if stage > 0 {
					rt.Must(0, prune.Compress(t.Context(), db))
				}
				if stage > 1 {
					rt.Must(0, prune.Shrink(t.Context(), db, func() time.Duration { return time.Hour }))
					for _, id := range []string{triggers[0], jobs[0]} {
						isShrunk(t, db, id, len(log))
						delete(before, id)
					}
				}
				for _, guarantee := range guarantees {
					guarantee(t, db)
				}
				for id, was := range before {
					if pagesOf(t, db, id) != was {
						t.Errorf("%s reads differently", id)
					}
				}
				rt.Must((&forget.Eraser{DB: db, Index: &search.Index{DB: db}}).Forget(t.Context(), "", "thr_old"))
				for _, id := range append(triggers, jobs...) {
					if err := refusal(t, db, id); !errors.Is(err, record.ErrForgotten) {
						t.Errorf("%s: %v, want it forgotten", id, err)
					}
				}
			})
		})
	}
}

func isShrunk(t *testing.T, db *store.DB, id string, size int) {
	t.Helper()
	note := fmt.Sprintf("Only a digest is left of these %d bytes. The rest was dropped on 2", size)
	for _, q := range []recall.Query{{}, {Cursor: "500"}, {Cursor: "40000"}, {Cursor: "line:900"}, {Grep: "kettle"}} {
		q.ID = id
		if got := open(t, db, q); !strings.Contains(got.Text, note) || !strings.Contains(got.Text, "> 1501: error: the kettle") || got.HasMore {
			t.Errorf("%+v gives %q", q, got)
		}
	}
	var all string
	for page := (recall.Result{HasMore: true}); page.HasMore; all += page.Text {
		if page = open(t, db, recall.Query{ID: id, Cursor: page.NextCursor, Tokens: recall.MinTokens}); !strings.Contains(page.Text, note) {
			t.Fatalf("a small page is %q", page)
		}
	}
	if strings.Count(all, "1501: error") != 1 {
		t.Errorf("small pages give %q", all)
	}
}
