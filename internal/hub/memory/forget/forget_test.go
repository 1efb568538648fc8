package forget_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/recall"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/schedule"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

const secret = "quokka7marzipan"

func eraser(db *store.DB) *forget.Eraser {
	return &forget.Eraser{DB: db, Index: &search.Index{DB: db}, Secrets: new(redact.Set)}
}

// addStep stores a Router's step whose opening shows some IDs.
func addStep(t *testing.T, db *store.DB, conversation, opening string) string {
	id := record.StepPrefix.New()
	storetest.Write(t, db, func(tx *store.Tx) error {
		err := tx.Exec(`INSERT INTO steps (id, agent_id, seq, conversation_id, private_to, created, model, batch, latency_ms, estimated_tokens,
				prompt_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cut, opening, input, answer)
			VALUES ($1, 'router', (SELECT COUNT(*) + 1 FROM steps), $2, '', 0, '', 0, 0, 0, 0, 0, 0, 0, FALSE, $3, '', '')`, id, conversation, opening)
		for _, shown := range record.IDsIn(opening) {
			err = errors.Join(err, tx.Exec(`INSERT INTO shown (record_id, step_id) VALUES ($1, $2)`, shown, id))
		}
		return err
	})
	return id
}

// addJob stores an ended job whose output came in pieces.
func addJob(t *testing.T, db *store.DB, w record.Worker, pieces ...string) string {
	id := record.JobPrefix.New()
	storetest.Write(t, db, func(tx *store.Tx) (err error) {
		size := 0
		for _, piece := range pieces {
			err = errors.Join(err, tx.Exec(`INSERT INTO job_output (job_id, start, data) VALUES ($1, $2, $3)`, id, size, []byte(piece)))
			size += len(piece)
		}
		return errors.Join(err, tx.Exec(`INSERT INTO jobs (id, seq, private_to, caller, key, fingerprint, worker_id, thread_id, runner, quick, awaited,
				status, output_size, created, ended, callback_url, progress, command, spec)
			VALUES ($1, 1, '', '', '', '', $2, $3, '', FALSE, FALSE, 'done', $4, 0, 0, '', '', $5, '')`, id, w.ID, w.ThreadID, size, "echo "+secret))
	})
	return id
}

// A spread is a message whose secret has been copied wherever code copies text.
type spread struct{ thread, message, worker, job, quote string }

func newSpread(t *testing.T, db *store.DB) (s spread) {
	text := "the phrase is " + secret
	s.thread = rt.Thread(t, db, record.Thread{Title: text})
	message := rt.Add(t, db, record.Trigger{ThreadID: s.thread, Summary: text, Text: text + strings.Repeat(" and so on", 2000) + secret}, "log "+secret)
	var w record.Worker
	storetest.Write(t, db, func(tx *store.Tx) (err error) {
		if w, _, err = crew.Start(tx, crew.Order{Origin: message, Task: "Use " + secret}); err != nil {
			return err
		}
		quote, err := outbox.Post(tx, outbox.Answer(message, record.KindNotice, "", "Still not settled: "+message.Summary))
		s.quote = quote.ID
		return err
	})
	s.message, s.worker, s.job = message.ID, w.ID, addJob(t, db, w, "a "+secret[:4], secret[4:9], secret[9:]+" b "+secret+" c")
	return s
}

// remaining returns those of the IDs that still give the secret, by recall or search.
func remaining(t *testing.T, e *forget.Eraser, ids ...string) (left []string) {
	hits := fmt.Sprint(rt.Must(e.Index.Search(t.Context(), "", search.Query{Text: secret})))
	for _, id := range ids {
		result, err := recall.Recall(e.DB.Read(t.Context()), "", recall.Query{ID: id, Grep: secret[:8]})
		if err != nil && !errors.Is(err, record.ErrForgotten) {
			t.Fatal(err)
		}
		if strings.Contains(result.Text, secret[:8]) || strings.Contains(hits, "{"+id) {
			left = append(left, id)
		}
	}
	return left
}

func TestForgettingReachesTheCopiesThatCodeMade(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		e, s := eraser(db), newSpread(t, db)
		all := []string{s.thread, s.message, s.worker, s.job, s.quote}
		if left := remaining(t, e, all...); !slices.Equal(left, all) {
			t.Fatalf("only %v have it to begin with", left)
		}
		done := rt.Must(e.Forget(t.Context(), "", s.message))
		if left := remaining(t, e, all...); !slices.Equal(left, []string{s.job}) || !slices.Contains(done.Related, s.worker) {
			t.Errorf("%v still have it, and %v are named as kept", left, done.Related)
		}
		if w := rt.Must(crew.Get(db.Read(t.Context()), s.worker)); w.State != record.WorkerStopped {
			t.Errorf("a Worker with no task is %s", w.State)
		}
		rt.Must(e.Forget(t.Context(), "", s.worker))
		if left := remaining(t, e, all...); left != nil {
			t.Errorf("%v still have it", left)
		}
	})
}

func TestForgettingAThreadTakesAllOfIt(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		e, s := eraser(db), newSpread(t, db)
		var last string
		for range 110 {
			last = rt.Say(t, db, s.thread, secret)
		}
		other := rt.Say(t, db, rt.Thread(t, db, record.Thread{}), "unrelated")
		rt.Must(e.Forget(t.Context(), "", s.thread))
		for _, id := range []string{s.thread, s.message, s.worker, s.job, s.quote, last, other} {
			if err := store.Check(db.Read(t.Context()), "", id); errors.Is(err, record.ErrForgotten) == (id == other) {
				t.Errorf("%s: %v", id, err)
			}
		}
	})
}

func TestStepsAreErasedToTheEndOfTheirConversation(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		e, message := eraser(db), rt.Say(t, db, rt.Thread(t, db, record.Thread{}), secret)
		before, showing, quoting := addStep(t, db, "one", "earlier"), addStep(t, db, "one", message+" "+secret), addStep(t, db, "one", secret)
		recapping := addStep(t, db, "two", quoting+" said "+secret)
		if done := rt.Must(e.Forget(t.Context(), "", message)); done.Steps != 2 || remaining(t, e, showing, quoting, recapping) != nil {
			t.Errorf("%+v left %v", done, remaining(t, e, showing, quoting, recapping))
		}
		if links := rt.Must(recall.Links(db.Read(t.Context()), "", recapping)); len(links) != 1 || links[0].ID != before {
			t.Errorf("the chain of steps is broken: %v", links)
		}
	})
}

func TestAForgottenReplyIsNotSent(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	message := outbox.Message{ThreadID: rt.Thread(t, db, record.Thread{}), To: record.Address{Channel: "mail", To: secret}, Kind: record.KindReply, Text: secret}
	reply := rt.Must(store.Write(t.Context(), db, func(tx *store.Tx) (record.Trigger, error) { return outbox.Post(tx, message) }))
	rt.Must(eraser(db).Forget(t.Context(), "", reply.ID))
	if left := rt.Must(store.Value[string](db.Read(t.Context()), `SELECT state || address FROM outbox`)); left != "failed" {
		t.Errorf("the outbox has %q", left)
	}
}

func TestOnlyWhatTheViewerSeesCanBeForgotten(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	private := rt.Say(t, db, rt.Thread(t, db, record.Thread{PrivateTo: "ada"}), secret)
	if _, err := eraser(db).Forget(t.Context(), "bo", private); !errors.Is(err, record.ErrNotFound) {
		t.Errorf("got %v, want not found", err)
	}
}

func TestScrubbingKeepsRecordsWhole(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		e, s, r := eraser(db), newSpread(t, db), db.Read(t.Context())
		cutShort := rt.Say(t, db, s.thread, strings.Repeat("x", 188)+" "+secret)
		all := []string{s.thread, s.message, s.worker, s.job, s.quote, cutShort, addStep(t, db, "one", secret)}
		if left := remaining(t, e, all...); !slices.Equal(left, all) {
			t.Fatalf("only %v have it to begin with", left)
		}
		rt.Must(e.Scrub(t.Context(), secret))
		if left := remaining(t, e, all...); left != nil {
			t.Errorf("%v still have it", left)
		}
		message := rt.Must(store.Trigger(r, s.message))
		if text := rt.Must(store.Text(r, message)); int64(len(text)) != message.TextSize || message.BodySize != int64(len("log [redacted:scrubbed]")) {
			t.Errorf("the sizes are %d and %d", message.TextSize, message.BodySize)
		}
		stars := strings.Repeat("*", len(secret))
		if output := rt.Must(jobs.ReadOutput(r, rt.Must(jobs.Get(r, s.job)), "", 100)); output.Text != "a "+stars+" b "+stars+" c" {
			t.Errorf("the output is %q", output.Text)
		}
		if _, err := e.Scrub(t.Context(), "short"); !errors.Is(err, record.ErrInvalid) {
			t.Errorf("a short value: %v", err)
		}
	})
}

func TestForgettingReachesSchedulesAndQuestionsForApprovers(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		var topic record.Thread
		storetest.Write(t, db, func(tx *store.Tx) (err error) {
			if topic, err = store.CreateThread(tx, record.Thread{Key: "topic:billing"}); err != nil {
				return err
			}
			origin, err := store.AppendTrigger(tx, record.Trigger{ThreadID: topic.ID, Kind: record.KindMessage}, nil)
			w, _, startErr := crew.Start(tx, crew.Order{Origin: origin, Task: "Work."})
			_, askErr := approvals.Request(tx, approvals.Ask{Worker: w.ID, ThreadID: topic.ID, Fingerprint: "push", Summary: "push " + secret})
			_, addErr := schedule.Add(tx, topic.ID, "owner", schedule.Wish{Cron: "0 9 * * *", Text: "check " + secret})
			return errors.Join(err, startErr, askErr, addErr)
		})
		if _, err := eraser(db).Forget(t.Context(), "", topic.ID); err != nil {
			t.Fatal(err)
		}
		left, err := store.Column[string](db.Read(t.Context()),
			`SELECT text FROM triggers WHERE text LIKE $1 UNION ALL SELECT text FROM schedules WHERE text LIKE $1`, "%"+secret+"%")
		if err != nil || len(left) > 0 {
			t.Errorf("left behind: %q, %v", left, err)
		}
	})
}
