package prune

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/memory/forget"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func logOf(lines int) string {
	var log strings.Builder
	for i := range lines {
		fmt.Fprintf(&log, "compiled module %d without a fault\n", i)
	}
	return log.String()
}

func aDay() time.Duration { return 24 * time.Hour }

// oldJob stores a job that ended long ago, with its output as the last release stored it.
func oldJob(t *testing.T, db *store.DB, log string, piece int) string {
	id := record.JobPrefix.New()
	storetest.Write(t, db, func(tx *store.Tx) error {
		for at := 0; at < len(log); at += piece {
			rt.Must(0, tx.Exec(`INSERT INTO job_output (job_id, start, data) VALUES ($1, $2, $3)`, id, at, []byte(log[at:min(at+piece, len(log))])))
		}
		return tx.Exec(`INSERT INTO jobs (id, seq, private_to, caller, key, fingerprint, worker_id, thread_id, runner, quick, awaited,
				status, output_size, created, ended, callback_url, progress, command, spec)
			VALUES ($1, (SELECT COUNT(*) FROM jobs) + 1, '', '', $1, '', '', '', '', FALSE, FALSE, 'done', $2, 1, 1, '', '', 'make', '')`, id, len(log))
	})
	return id
}

// oldTrigger is [oldJob] for a Trigger and its body.
func oldTrigger(t *testing.T, db *store.DB, trigger record.Trigger, body string) string {
	trigger.ThreadID = rt.Thread(t, db, record.Thread{})
	id := rt.Add(t, db, trigger, body).ID
	storetest.Exec(t, db, `UPDATE triggers SET created = 1 WHERE id = $1`, id)
	storetest.Exec(t, db, `UPDATE contents SET data = $2, packing = 0 WHERE trigger_id = $1 AND part = 'body'`, id, []byte(body))
	return id
}

// bodyOf returns a Trigger's body, a job's output or a file.
func bodyOf(t *testing.T, db *store.DB, id string) string {
	r := db.Read(t.Context())
	switch {
	case record.JobPrefix.Names(id):
		return string(rt.Must(io.ReadAll(jobs.Log(r, rt.Must(jobs.Get(r, id))))))
	case record.AttachmentPrefix.Names(id):
		return string(rt.Must(attach.Data(r, rt.Must(attach.Get(r, id)))))
	}
	return string(rt.Must(store.Body(r, rt.Must(store.Trigger(r, id)))))
}

func addFile(t *testing.T, db *store.DB, id, text string) string {
	files := attach.Prepare(db.Scrubber(), []record.File{{Name: "build.log", Data: []byte(text)}})
	storetest.Write(t, db, func(tx *store.Tx) error { return attach.Add(tx, id, files) })
	return rt.Must(attach.Of(db.Read(t.Context()), id))[0].ID
}

func eraser(db *store.DB) *forget.Eraser {
	return &forget.Eraser{DB: db, Index: &search.Index{DB: db}, Secrets: new(redact.Set)}
}

func TestCompressingChangesNoByteAndGivesSpaceBack(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		log, noise := logOf(20000), make([]byte, 5000)
		rand.Read(noise)
		want := map[string]string{oldJob(t, db, log, 3000): log}
		// A user's own bytes may be just what the store would write.
		for _, body := range []string{log, "short", string(noise), string(store.Pack([]byte(log)).Data)} {
			want[oldTrigger(t, db, record.Trigger{}, body)] = body
			want[rt.Add(t, db, record.Trigger{ThreadID: rt.Thread(t, db, record.Thread{})}, body).ID] = body
		}
		file := addFile(t, db, oldTrigger(t, db, record.Trigger{}, "see the file"), log)
		storetest.Exec(t, db, `UPDATE attachments SET data = $1, packing = 0, size = 0`, []byte(log))
		want[file] = log

		var hubs sync.WaitGroup
		for range 2 {
			hubs.Go(func() { rt.Must(0, Compress(t.Context(), db)) })
		}
		hubs.Wait()
		for id, body := range want {
			if bodyOf(t, db, id) != body {
				t.Errorf("%s has changed", id)
			}
		}
		r := db.Read(t.Context())
		stored := rt.Must(store.Value[int](r, `SELECT SUM(OCTET_LENGTH(data)) FROM (SELECT data FROM contents
			UNION ALL SELECT data FROM job_output UNION ALL SELECT data FROM attachments) AS everything`))
		if size := rt.Must(attach.Get(r, file)).Size; stored > len(log)/3 || size != int64(len(log)) {
			t.Errorf("four logs of %d bytes take %d, and the file's size is %d", len(log), stored, size)
		}
		rt.Must(0, db.GiveBack(t.Context()))
		if size := rt.Must(db.Size(t.Context())); size.Bytes == 0 || !db.Shared() && (size.Free > 0 || size.Bytes > 2*int64(len(log))) {
			t.Errorf("the store's size is %+v", size)
		}
	})
}

func TestScrubbingReachesWhatIsCompressedOrShrunkMeanwhile(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		for _, meanwhile := range []string{"nothing", "compress", "shrink"} {
			value := "plum " + strings.ToLower(rand.Text())
			// The value lies across the border of the first joined piece, and in the digest.
			log := logOf(8000)[:256<<10-10] + value + "\nerror: bad " + value + " here\n"
			trigger := oldTrigger(t, db, record.Trigger{Text: log}, log)
			job, file := oldJob(t, db, log, 1024), addFile(t, db, trigger, log)
			var tidying sync.WaitGroup
			switch meanwhile {
			case "nothing":
				rt.Must(0, Compress(t.Context(), db))
			case "compress":
				tidying.Go(func() { rt.Must(0, Compress(t.Context(), db)) })
			case "shrink":
				tidying.Go(func() { rt.Must(0, Shrink(t.Context(), db, aDay)) })
			}
			rt.Must(eraser(db).Scrub(t.Context(), value))
			tidying.Wait()

			r := db.Read(t.Context())
			now := rt.Must(store.Trigger(r, trigger))
			text, clean := rt.Must(store.Text(r, now)), strings.ReplaceAll(log, value, "[redacted:scrubbed]")
			if text != clean || bodyOf(t, db, file) != clean || now.TextSize != int64(len(clean)) || rt.Must(attach.Get(r, file)).Size != now.TextSize {
				t.Errorf("with %s: the text or the file is wrong", meanwhile)
			}
			body, output := bodyOf(t, db, trigger), bodyOf(t, db, job)
			if strings.Contains(body+output, value) {
				t.Errorf("with %s: the value is still there", meanwhile)
			}
			stars := strings.ReplaceAll(log, value, strings.Repeat("*", len(value)))
			if meanwhile != "shrink" && (body != clean || now.BodySize != int64(len(clean)) || output != stars) {
				t.Errorf("with %s: more than the value has changed", meanwhile)
			}
		}
	})
}

func TestScrubbingTakesAJobsOutputOutOfTheIndex(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		e, value := eraser(db), "plum"+strings.ToLower(rand.Text())
		oldJob(t, db, logOf(50)+"a heron has "+value+"\n", 1024)
		hits := func(text string) int {
			rt.Must(0, e.Index.CatchUp(t.Context()))
			return len(rt.Must(e.Index.Search(t.Context(), "", search.Query{Text: text})).Items)
		}
		before := hits(value)
		if rt.Must(e.Scrub(t.Context(), value)); before != 1 || hits(value) != 0 || hits("heron") != 1 {
			t.Errorf("the value had %d hits and has %d, and the rest of its line has %d", before, hits(value), hits("heron"))
		}
	})
}

func TestScrubbingFindsAValueThatADigestHasCut(t *testing.T) {
	t.Parallel()
	db, value := storetest.Open(t), "plum"+strings.ToLower(rand.Text())
	log := logOf(200) + "error: " + strings.Repeat("x", 240) + " " + value + strings.Repeat(" y", 300) + " " + value + " " + strings.Repeat("z", 110)
	ids := []string{oldTrigger(t, db, record.Trigger{}, log), oldJob(t, db, log, 1024)}
	rt.Must(0, Shrink(t.Context(), db, aDay))
	rt.Must(eraser(db).Scrub(t.Context(), value))
	for _, id := range ids {
		if body := bodyOf(t, db, id); !strings.Contains(body, "x [redacted:scrubbed] … [redacted:scrubbed] z") {
			t.Errorf("%s ends in %q", id, record.Tail(body, 200))
		}
	}
}

func TestADigestRevealsNoKeyThatEscapesHid(t *testing.T) {
	t.Parallel()
	db, rest := storetest.Open(t), (rand.Text() + rand.Text())[:36]
	log := logOf(200) + "error: bad key \x1b[1mghp_\x1b[0m" + rest + "\n"
	payload := fmt.Sprintf(`{"said":"ghp\u005f%s","log":%q}`, rest, logOf(200))
	ids := []string{oldTrigger(t, db, record.Trigger{}, log), oldJob(t, db, log, 1024), oldTrigger(t, db, record.Trigger{}, payload)}
	rt.Must(0, Shrink(t.Context(), db, aDay))
	for _, id := range ids {
		if body := bodyOf(t, db, id); strings.Contains(body, rest) || !strings.Contains(body, "[redacted:") {
			t.Errorf("%s ends in %q", id, record.Tail(body, 100))
		}
	}
}

func TestADigestOfWhatWasErasedMeanwhileIsNotStored(t *testing.T) {
	db := storetest.Open(t)
	id := oldTrigger(t, db, record.Trigger{}, logOf(500)+"the pin is 12345678")
	rt.Must(0, store.ShrinkBody(t.Context(), db, record.Trigger{ID: id}, func(body []byte) string {
		rt.Must(eraser(db).Scrub(t.Context(), "12345678"))
		return string(body[bytes.LastIndexByte(body, '\n'):])
	}))
	if body := bodyOf(t, db, id); body != logOf(500)+"the pin is [redacted:scrubbed]" {
		t.Errorf("the body ends in %q", record.Tail(body, 100))
	}
}

func TestShrinkingTakesOnlyOldMachineOutputThatIsNotInUse(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		r, index := db.Read(t.Context()), &search.Index{DB: db}
		log := logOf(400) + "a heron flew by\n" + logOf(400) + "error: the kettle is missing\n"
		said := strings.Repeat("We retry because the bank drops connections. ", 500)
		payload := fmt.Sprintf(`{"action":"edited","comment":{"body":%q},"diff":%q}`, said, log)
		old, job := oldTrigger(t, db, record.Trigger{Text: said}, log), oldJob(t, db, log, 5000)
		hook, file := oldTrigger(t, db, record.Trigger{Source: "github"}, payload), addFile(t, db, old, "error: the kettle is missing")
		rt.Must(0, index.CatchUp(t.Context()))
		herons := func() int { return len(rt.Must(index.Search(t.Context(), "", search.Query{Text: "heron"})).Items) }
		found := herons()

		kept := strings.Replace(log, "heron", "stork", 1)
		unread, running, given := oldTrigger(t, db, record.Trigger{}, kept), oldJob(t, db, kept, 5000), oldJob(t, db, kept, 5000)
		storetest.Exec(t, db, `INSERT INTO agents (id, role, private_to, last_seq) VALUES ('router', 'router', '', 1)`)
		storetest.Exec(t, db, `INSERT INTO mailbox (agent_id, seq, trigger_id, thread_id, wake, note, pending, created)
			VALUES ('router', 1, $1, '', FALSE, '', FALSE, 1)`, unread)
		storetest.Exec(t, db, `UPDATE jobs SET ended = NULL WHERE id = $1`, running)
		storetest.Write(t, db, func(tx *store.Tx) error { return store.AddLinks(tx, unread, store.Ends, given) })
		stay := []string{
			unread, running, given, oldTrigger(t, db, record.Trigger{Source: "mail"}, kept), oldTrigger(t, db, record.Trigger{Source: "slack"}, kept),
			rt.Add(t, db, record.Trigger{ThreadID: rt.Thread(t, db, record.Thread{})}, kept).ID,
		}
		last, review := fmt.Sprint(rt.Must(store.LastEvent(r))), rt.Must(intake.Review(r, "", 50))

		if rt.Must(0, Shrink(t.Context(), db, func() time.Duration { return 0 })); bodyOf(t, db, old) != log {
			t.Fatal("a body shrank by default")
		}
		db.CodeHosts = []string{"github"}
		rt.Must(0, Shrink(t.Context(), db, aDay, "mail", "slack"))
		for i, id := range stay {
			if bodyOf(t, db, id) != kept {
				t.Errorf("record %d shrank", i)
			}
		}
		for id, want := range map[string]string{old: "802: error: the kettle", job: "802: error: the kettle", hook: "comment.body: " + said} {
			if body := bodyOf(t, db, id); !strings.HasPrefix(body, "[Only a digest") || !strings.Contains(body, want) || strings.Contains(body, "heron") {
				t.Errorf("%s is left with %q", id, body)
			}
		}
		if now := rt.Must(store.Trigger(r, old)); now.Shrunk == nil || now.BodySize != int64(len(log)) || rt.Must(store.Text(r, now)) != said {
			t.Errorf("the Trigger has %d bytes of %d, shrunk at %v", now.TextSize, now.BodySize, now.Shrunk)
		}
		if events := rt.Must(store.Events(r, "", store.Span{Cursor: last})).Items; len(events) > 0 || len(rt.Must(intake.Review(r, "", 50))) != len(review) {
			t.Errorf("listeners hear of %v", events)
		}
		if rt.Must(0, index.CatchUp(t.Context())); found == 0 || herons() != 0 {
			t.Errorf("search finds a dropped word %d times, and did %d times", herons(), found)
		}
		if rt.Must(eraser(db).Forget(t.Context(), "", file)); strings.Contains(bodyOf(t, db, old), "kettle") {
			t.Error("the digest has a line of a forgotten file")
		}
	})
}
