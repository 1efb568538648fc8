package list

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func (f fixture) sections(q Query) map[string][]Item {
	f.t.Helper()
	d, err := f.Digest(f.t.Context(), "", q, 0)
	if err != nil {
		f.t.Fatal(err)
	}
	items := map[string][]Item{}
	for _, s := range d.Sections {
		items[s.Name] = s.Items
	}
	return items
}

// result stores one of CI's, a millisecond after the one before.
func (f fixture) result(threadID string, kind record.Kind, commit, check string) string {
	t := f.add(record.Trigger{ThreadID: threadID, Kind: kind, Commit: commit, Summary: "CI ended in a/b (" + check + "): it (really) did"})
	storetest.Exec(f.t, f.DB, `UPDATE triggers SET created = (SELECT MAX(created) + 1 FROM triggers) WHERE id = $1`, t.ID)
	storetest.Exec(f.t, f.DB, `UPDATE threads SET updated = (SELECT MAX(created) FROM triggers) WHERE id = $1`, threadID)
	return t.ID
}

func TestFailuresFoldAndSayWhatBecameOfThem(t *testing.T) {
	both(t, func(t *testing.T, f fixture) {
		const failed, passed = record.KindCIFailed, record.KindCIPassed
		onMain := func(commit string) string { return f.thread(record.Thread{Repo: "a/b", Branch: "main", Head: commit}) }
		want := map[string]string{}

		f.result(onMain("a"), failed, "a", "pipeline 1")
		last := f.result(onMain("b"), failed, "b", "pipeline 2")
		want[last] = "2 passed since: " + f.result(onMain("c"), passed, "c", "pipeline 3")

		linted := f.pull(1, "a/b", "ada")
		want[f.result(linted, failed, "d", "test (linux)")] = "1 no pass since"
		f.result(linted, passed, "e", "test (mac)")

		half := f.pull(2, "a/b", "ada")
		f.result(half, failed, "f", "lint")
		want[f.result(half, failed, "f", "test")] = "2 no pass since"
		f.result(half, passed, "f", "test")

		forced := f.pull(3, "a/b", "ada")
		want[f.result(forced, failed, "g", "test")] = "1 merged since"
		f.close(forced, "pr_merged")

		alerts := f.thread(record.Thread{})
		f.add(record.Trigger{ThreadID: alerts, Kind: "webhook", Summary: "db1 is 91% full"})
		want[f.add(record.Trigger{ThreadID: alerts, Kind: "webhook", Summary: "db1 is 97% full"}).ID] = "2 "
		want[f.add(record.Trigger{ThreadID: alerts, Kind: "webhook", Summary: "db2 is 97% full"}).ID] = "1 "
		want[f.add(record.Trigger{Kind: "deployment", Summary: "The deployment of a to b in c: failed"}).ID] = "1 "
		want[f.worker(f.add(record.Trigger{}), record.WorkerFailed)] = "0 "
		storetest.Write(t, f.DB, func(tx *store.Tx) error { return outbox.TellOwner(tx, outbox.DiskFull, "", "The disk is full.") })
		want[rt.Must(outbox.Alerts(f.DB.Read(t.Context()), 1))[0].ID] = "1 "

		got := f.sections(Query{})
		for _, item := range got["failed"] {
			if said := fmt.Sprint(item.Count, " ", item.Since); said != want[item.ID] {
				t.Errorf("%+v, want %q", item, want[item.ID])
			}
		}
		if len(got["failed"]) != len(want) || len(got["released"]) > 0 {
			t.Errorf("the failures are %q, want %q; released are %+v", idsOf(got["failed"]), want, got["released"])
		}
	})
}

func TestWhatIsOpenHasNoAge(t *testing.T) {
	both(t, func(t *testing.T, f fixture) {
		pull := f.pull(1, "a/b", "ada")
		asked := f.add(record.Trigger{ThreadID: pull, Author: "sam-example"})
		working, blocked := f.worker(f.add(record.Trigger{Kind: "push"}), ""), f.worker(asked, record.WorkerBlocked)
		dropped, stuck := f.add(record.Trigger{}), f.add(record.Trigger{})
		storetest.Write(t, f.DB, func(tx *store.Tx) error {
			if err := mailbox.Decide(tx, mailbox.Entry{Trigger: dropped}, record.Decision{Action: record.Undecided}); err != nil {
				return err
			}
			return mailbox.ToRouter(tx, stuck, true, "")
		})
		storetest.Exec(t, f.DB, `INSERT INTO notes (id, seq, revision, private_to, state, doubt, outside, author, created, updated, text)
			VALUES ('nte_a', 1, 1, '', 'proposed', '', TRUE, '', 1, 1, 'hush'), ('nte_b', 2, 2, 'sam', 'proposed', '', TRUE, '', 1, 1, '')`)
		storetest.Exec(t, f.DB, `INSERT INTO approvals (id, seq, private_to, runner, fingerprint, kind, worker_id, job_id, thread_id, likeness,
			bundle, created, expires, summary) VALUES ('apr_a', 1, '', '', '', 'host', $1, '', '', '', '', 1, 1, 'hush')`, working)
		for _, query := range []string{
			`UPDATE triggers SET created = 5`, `UPDATE threads SET updated = 5`, `UPDATE workers SET created = 5, updated = 5`,
			`UPDATE mailbox SET created = 5 WHERE agent_id = 'router'`,
		} {
			storetest.Exec(t, f.DB, query)
		}
		for _, q := range []Query{{}, {State: "open"}} {
			got, waits := f.sections(q), map[string]string{}
			for _, item := range got["waiting"] {
				waits[item.ID] = item.WaitsFor
			}
			want := map[string]string{blocked: "sam", dropped.ID: owner, stuck.ID: "Earshot", "nte_a": owner, "apr_a": "an approver"}
			if fmt.Sprint(waits) != fmt.Sprint(want) || fmt.Sprint(idsOf(got["open"]), idsOf(got["working"])) != "["+pull+"] ["+working+"]" {
				t.Errorf("%+v gives %+v", q, got)
			}
			if text := fmt.Sprint(got); strings.Contains(text, "hush") || !strings.Contains(text, "Which port?") || len(got["asked"]) > 0 {
				t.Errorf("%+v gives %s", q, text)
			}
		}
		if got := f.sections(Query{Repo: "b", Author: "sam"}); !slices.Equal(idsOf(got["waiting"]), []string{blocked}) {
			t.Errorf("with filters, %+v wait", got["waiting"])
		}
	})
}

func TestCostIsThatOfThePeriod(t *testing.T) {
	both(t, func(t *testing.T, f fixture) {
		storetest.Exec(t, f.DB, `INSERT INTO spend (day, agent_id, model, private_to, calls, unpriced_calls, prompt_tokens, cache_read_tokens,
			cache_write_tokens, output_tokens, cost) VALUES ('2026-03-09', 'router', 'm', '', 3, 1, 0, 0, 0, 0, 0.5),
			('2026-03-09', 'wkr_a', 'm', 'sam', 1, 0, 0, 0, 0, 0, 2), ('2026-03-10', 'router', 'm', '', 9, 0, 0, 0, 0, 0, 9)`)
		storetest.Exec(t, f.DB, `INSERT INTO steps (id, agent_id, seq, conversation_id, private_to, created, model, batch, latency_ms,
			estimated_tokens, prompt_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost, cut, opening, input, answer)
			VALUES ('stp_a', 'router', 1, '', '', $1, 'm', 0, 0, 0, 0, 0, 0, 0, 0.25, FALSE, '', '', '')`,
			time.Date(2026, 3, 10, 1, 0, 0, 0, time.UTC).UnixMilli())
		for q, want := range map[Query]Cost{
			{Since: "2026-03-09", Until: "2026-03-09"}:             {2.5, 4, 1},
			{Since: "2026-03-09", Until: "2026-03-10 03:00"}:       {2.75, 5, 1},
			{Since: "2026-03-10 00:30", Until: "2026-03-10 03:00"}: {0.25, 1, 0},
		} {
			if got := rt.Must(f.Digest(t.Context(), "", q, 0)).Cost; math.Abs(got.Dollars-want.Dollars) > 1e-9 || got.String() != want.String() {
				t.Errorf("%+v cost %+v, want %+v", q, got, want)
			}
		}
	})
}

func TestWhatDoesNotFitIsOneExactCallAway(t *testing.T) {
	t.Parallel()
	f := fixture{newLister(storetest.Open(t)), t}
	var want []string
	for i := range 12 {
		open, merged := f.pull(i, "a/b", "ada"), f.pull(100+i, "a/b", "ada")
		want = append(want, open, f.close(merged, "pr_merged").ID, f.result(open, record.KindCIFailed, "a", "test"),
			f.add(record.Trigger{Summary: strings.Repeat("支払い ", 45)}).ID)
	}
	calls, lines := regexp.MustCompile(`list (\{.*\})`), regexp.MustCompile(`(?m)^- (\w+)`)
	for _, room := range []int{400, 900, 3000} {
		seen := map[string]int{}
		for queue := []Query{{What: Digested, Since: "2h"}}; len(queue) > 0; queue = queue[1:] {
			text := rt.Must(f.answer(t.Context(), "", queue[0], room))
			if window.Tokens(text) > room {
				t.Fatalf("%d tokens do not fit in %d:\n%s", window.Tokens(text), room, text)
			}
			for _, line := range lines.FindAllStringSubmatch(text, -1) {
				seen[line[1]]++
			}
			for _, call := range calls.FindAllStringSubmatch(text, -1) {
				var next Query
				if err := json.Unmarshal([]byte(call[1]), &next); err != nil {
					t.Fatal(err)
				}
				queue = append(queue, next)
			}
		}
		for _, id := range want {
			if seen[id] != 1 {
				t.Errorf("in %d tokens, %s was shown %d times", room, id, seen[id])
			}
		}
	}
	smallest := window.Room(window.MinRoom).Result()
	for what, want := range map[string]string{
		Digested: "merged 12, failed 12, asked 12, open 12", Threads: "36 Threads", Triggers: "36 Triggers",
	} {
		text := rt.Must(f.answer(t.Context(), "", Query{What: what}, smallest))
		if window.Tokens(text) > smallest || !strings.Contains(text, want) {
			t.Errorf("the smallest window gets %d tokens:\n%s", window.Tokens(text), text)
		}
	}
}
