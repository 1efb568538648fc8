package console

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/access"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A piece of work is a Thread with a message, its Worker and that one's job.
type work struct{ thread, trigger, worker, job string }

func (s *site) addWork(key, privateTo, text string, log []byte) (w work) {
	s.write(func(tx *store.Tx) error {
		thread, err := store.CreateThread(tx, record.Thread{Key: key, Title: text, PrivateTo: privateTo})
		if err != nil {
			return err
		}
		t, err := store.AppendTrigger(tx, record.Trigger{ThreadID: thread.ID, Kind: record.KindMessage, Gate: record.Wake, Summary: text, Text: text}, log)
		if err != nil {
			return err
		}
		worker, _, err := crew.Start(tx, crew.Order{Origin: t, Task: text})
		if err != nil {
			return err
		}
		job, _, err := jobs.Start(tx, jobs.Request{
			Caller: worker.ID, Key: key, Viewer: store.Viewer(privateTo), ThreadID: thread.ID, Spec: link.JobSpec{Worker: worker.ID, Command: text},
		})
		const piece = 64 << 10
		for at := 0; at < len(log) && err == nil; at += piece {
			err = tx.Exec(`INSERT INTO job_output (job_id, start, data) VALUES ($1, $2, $3)`, job.ID, at, log[at:min(at+piece, len(log))])
		}
		if w = (work{thread.ID, t.ID, worker.ID, job.ID}); err != nil {
			return err
		}
		return tx.Exec(`UPDATE jobs SET output_size = $2 WHERE id = $1`, job.ID, len(log))
	})
	return w
}

func (w work) pages() []string {
	return []string{"", "threads", "work", "work?show=jobs", "memory", "cost", "credentials", w.thread, w.trigger, w.worker, w.job}
}

func TestPrivateWorkShowsToItsOwnerAlone(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		s := newSite(t, db)
		shared := s.addWork("shared", "", "in the open", []byte("hello\n"))
		private := s.addWork("dm", "sam", "a surprise party", []byte("cake\n"))
		s.write(func(tx *store.Tx) error { return store.AddLinks(tx, private.worker, store.Given, shared.trigger) })
		sam, owner := s.signIn(s.token("sam", access.Read)), s.signIn(s.owner)
		for _, path := range shared.pages() {
			if page := owner.page(path, http.StatusOK); strings.Contains(page, "surprise") || strings.Contains(page, private.worker) {
				t.Errorf("/ui/%s tells of private work", path)
			}
		}
		for _, path := range []string{private.thread, private.trigger, private.worker, private.job, "raw/" + private.job, "diff/" + private.worker} {
			owner.page(path, http.StatusNotFound)
		}
		for _, path := range []string{"", "threads", "work", private.thread, private.trigger, private.worker, private.job} {
			if !strings.Contains(sam.page(path, http.StatusOK), "surprise") {
				t.Errorf("/ui/%s hides Sam's own work", path)
			}
		}
	})
}

func numberedLog(lines int) (log []byte) {
	for i := range lines {
		log = fmt.Appendf(log, "\x1b[32mline %d\x1b[0m of a build that says a good deal about itself\n", i)
	}
	return log
}

// crowded returns a store with so many Triggers, half of them in the chat and
// the rest ten to a Thread, and a log of so many lines.
func crowded(tb testing.TB, db *store.DB, triggers, lines int) (visitor, work) {
	s := newSite(tb, db)
	w := s.addWork(store.ChatKey, "", "build it", numberedLog(lines))
	const upTo = `WITH RECURSIVE n (i) AS (SELECT CAST(2 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < $1) `
	s.write(func(tx *store.Tx) error {
		err := tx.Exec(upTo+`INSERT INTO threads (id, seq, key, title, general, private_to, author, outside, repo, branch, head, ref, last_seq, updated)
			SELECT 'thr_n' || i, i, 'n' || i, 'Topic ' || i, FALSE, '', '', FALSE, '', '', '', '', 10, i / 7 FROM n`, triggers/20)
		if err == nil {
			err = tx.Exec(upTo+`INSERT INTO triggers (id, thread_id, seq, kind, source, author, outside, private_to, created, gate,
					gate_reason, reply_channel, reply_to, url, commit_sha, text_size, attached_size, summary, text)
				SELECT 'trg_n' || i, CASE WHEN i <= $1 / 2 THEN $2 ELSE 'thr_n' || ((i - $1 / 2) / 10) END, CASE WHEN i <= $1 / 2 THEN i ELSE i % 10 + 1 END,
					'message', 'api', 'sam', FALSE, '', i, 'wake', '', '', '', '', '', 1, 0, 'Said ' || i, 'Message ' || i || '.' FROM n`, triggers, w.thread)
		}
		if err != nil {
			return err
		}
		return tx.Exec(`UPDATE threads SET last_seq = $2 WHERE id = $1`, w.thread, triggers/2)
	})
	return s.signIn(s.owner), w
}

func TestPagesStayBounded(t *testing.T) {
	v, w := crowded(t, storetest.Open(t), 100_000, 40_000)
	for _, path := range append(w.pages(), w.job+"?from=1000000", w.trigger+"?before=end", w.thread+"?before=20000") {
		if size := len(v.page(path, http.StatusOK)); size > 80<<10 {
			t.Errorf("/ui/%s has %d bytes", path, size)
		}
	}
	for path, want := range map[string]string{
		"": "Message 50000.", w.job: ">line 39999 of", w.trigger: ">line 0 of", w.job + "?find=line+31337": "line 31337",
	} {
		if !strings.Contains(v.page(path, http.StatusOK), want) {
			t.Errorf("/ui/%s lacks %q", path, want)
		}
	}
}

func TestPagingMissesNothing(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		v, w := crowded(t, db, 1000, 1000)
		for _, c := range []struct {
			start, label, item string
			want               int
		}{
			{w.job, "Earlier", `>line \d+ of a build`, 1000},
			{w.trigger, "Later", `>line \d+ of a build`, 1000},
			{w.thread, "Earlier events", `<li id="trg_\w+"`, 500},
			{"threads", "Older", `<li id="row-thr_\w+"`, 50},
		} {
			seen, shown := map[string]bool{}, 0
			next := regexp.MustCompile(`(\?[^"]*)">` + c.label + `<`)
			for query := []string{"", ""}; query != nil; {
				page := v.page(c.start+html.UnescapeString(query[1]), http.StatusOK)
				for _, item := range regexp.MustCompile(c.item).FindAllString(page, -1) {
					seen[item], shown = true, shown+1
				}
				query = next.FindStringSubmatch(page)
			}
			if len(seen) != c.want || shown != c.want {
				t.Errorf("following %q shows %d, of which %d differ; want %d", c.label, shown, len(seen), c.want)
			}
		}
	})
}

func TestALogWithNoLineEndsIsCutToo(t *testing.T) {
	s := newSite(t, storetest.Open(t))
	w := s.addWork("one", "", "minified", []byte(strings.Repeat("é\xff", 1<<19)))
	v := s.signIn(s.owner)
	for _, path := range []string{w.job, w.job + "?from=7", w.job + "?from=99999999999", w.job + "?before=-1", w.trigger, w.worker} {
		if size := len(v.page(path, http.StatusOK)); size > 3*pageBytes {
			t.Errorf("/ui/%s has %d bytes", path, size)
		}
	}
	if size := len(v.page("raw/"+w.job, http.StatusOK)); size != 3<<19 {
		t.Errorf("the download has %d bytes", size)
	}
}

func TestADiffTellsHeadersFromContent(t *testing.T) {
	files, cut := splitDiff("diff --git a/q.sql b/q.sql\nindex 1..2\n--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- a comment\n+++ i\n same\n")
	if f := files[0]; cut || f.Name != "q.sql" || f.Added != 1 || f.Removed != 1 || len(f.Lines) != 4 {
		t.Errorf("got %+v", files)
	}
	if files, cut = splitDiff(strings.Repeat("+x\n", 2*diffLines)); !cut || len(files[0].Lines) != diffLines {
		t.Errorf("a long patch shows %d lines", len(files[0].Lines))
	}
}

// BenchmarkPages reports each page's time with 100,000 Triggers and a
// 40,000-line log, over its time with 1,000 of each.
func BenchmarkPages(b *testing.B) {
	small, few := crowded(b, storetest.Open(b), 1000, 1000)
	large, many := crowded(b, storetest.Open(b), 100_000, 40_000)
	for name, paths := range map[string][2]string{
		"home": {}, "threads": {"threads", "threads"}, "thread": {few.thread, many.thread},
		"trigger": {few.trigger, many.trigger}, "worker": {few.worker, many.worker}, "log": {few.job, many.job},
	} {
		b.Run(name, func(b *testing.B) {
			var spent [2]time.Duration
			for b.Loop() {
				for i, v := range []visitor{small, large} {
					began := time.Now()
					v.page(paths[i], http.StatusOK)
					spent[i] += time.Since(began)
				}
			}
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "large/small")
		})
	}
}
