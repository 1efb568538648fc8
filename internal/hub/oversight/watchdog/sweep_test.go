package watchdog

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// judge is a model that finds every Worker stuck.
type judge struct{ asked int }

func (j *judge) Router(context.Context) (string, error)         { return "test/cheap", nil }
func (j *judge) Worker(context.Context, string) (string, error) { return "test/dear", nil }

func (j *judge) Open(_ context.Context, name string) (*model.Model, error) {
	return &model.Model{Client: j, Name: name}, nil
}

func (j *judge) Complete(context.Context, model.Request) (model.Answer, error) {
	j.asked++
	return model.Answer{Message: model.Message{Text: "STUCK"}}, nil
}

// restingWorker makes a Worker whose last step was six hours ago.
func restingWorker(tx *store.Tx) (record.Worker, error) {
	chat, err := store.LocalThread(tx, store.ChatKey)
	if err != nil {
		return record.Worker{}, err
	}
	origin, err := store.AppendTrigger(tx, record.Trigger{ThreadID: chat, Kind: record.KindMessage}, nil)
	if err != nil {
		return record.Worker{}, err
	}
	w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: "Work."})
	_, drainErr := mailbox.Drain(tx, w.ID, "")
	return w, errors.Join(err, drainErr, oldStep(tx, w.ID, 1))
}

func oldStep(tx *store.Tx, workerID string, seq int) error {
	return tx.Exec(`INSERT INTO steps (id, agent_id, seq, conversation_id, private_to, created, model, batch,
			latency_ms, estimated_tokens, prompt_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cut, opening, input, answer)
		VALUES ($1, $2, $4, '', '', now_ms() - $3, '', 0, 0, 0, 0, 0, 0, 0, FALSE, '', '', '')`, record.StepPrefix.New(), workerID, (6 * time.Hour).Milliseconds(), seq)
}

func TestSweepLeavesALongJobAloneAndFindsWhatIsStuck(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		cheap := &judge{}
		dog := &Watchdog{DB: db, Models: cheap, Meter: &spend.Meter{DB: db, Config: roomy}}
		noticesAfter := func(change func(*store.Tx) error) string {
			storetest.Write(t, db, change)
			err := errors.Join(dog.Sweep(t.Context()), dog.Sweep(t.Context()))
			texts, readErr := store.Column[string](db.Read(t.Context()), `SELECT text FROM triggers WHERE kind = 'notice'`)
			if err := errors.Join(err, readErr); err != nil {
				t.Fatal(err)
			}
			return strings.Join(texts, "\n")
		}

		if got := noticesAfter(func(tx *store.Tx) error {
			w, err := restingWorker(tx)
			_, _, startErr := jobs.Start(tx, jobs.Request{Caller: w.ID, Key: "k", ThreadID: w.ThreadID, Spec: link.JobSpec{Worker: w.ID, Command: "make"}})
			return errors.Join(err, startErr)
		}); got != "" || cheap.asked > 0 {
			t.Errorf("a Worker with a job was judged %d times: %s", cheap.asked, got)
		}
		if got := noticesAfter(func(tx *store.Tx) error {
			w, err := restingWorker(tx)
			_, _, startErr := jobs.Start(tx, jobs.Request{
				Caller: w.ID, Key: "k", ThreadID: w.ThreadID, Service: true, Spec: link.JobSpec{Worker: w.ID, Command: "serve"},
			})
			return errors.Join(err, startErr)
		}); strings.Count(got, "no job or approval") != 1 || cheap.asked != 1 {
			t.Errorf("a Worker that waits on nothing but a service was judged %d times: %s", cheap.asked, got)
		}
		if got := noticesAfter(func(tx *store.Tx) error {
			return tx.Exec(`UPDATE mailbox SET created = created - 3600000`)
		}); strings.Count(got, "over half an hour") != 1 {
			t.Errorf("old mail gave: %s", got)
		}
	})
}

func TestNoVerdictIsAskedForDuringAPause(t *testing.T) {
	db, cheap := storetest.Open(t), &judge{}
	dog := &Watchdog{DB: db, Models: cheap, Meter: &spend.Meter{DB: db, Config: roomy}}
	storetest.Write(t, db, func(tx *store.Tx) error {
		_, err := restingWorker(tx)
		return errors.Join(err, pause.All(tx))
	})
	if err := dog.Sweep(t.Context()); err != nil || cheap.asked != 0 {
		t.Fatalf("a round during the pause gave %v, after %d verdicts", err, cheap.asked)
	}
	storetest.Write(t, db, pause.ResumeAll)
	if err := dog.Sweep(t.Context()); err != nil || cheap.asked != 1 {
		t.Errorf("a round after the pause gave %v, after %d verdicts", err, cheap.asked)
	}
}

func TestAWorkerThatHasReportedIsNotJudgedForEver(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		cheap := &judge{}
		dog := &Watchdog{DB: db, Models: cheap, Meter: &spend.Meter{DB: db, Config: roomy}}
		var w record.Worker
		// A restart between its report and the end of that step leaves a Worker done, and still to be run.
		storetest.Write(t, db, func(tx *store.Tx) (err error) {
			w, err = restingWorker(tx)
			for seq := 2; seq <= span && err == nil; seq++ {
				err = oldStep(tx, w.ID, seq)
			}
			return errors.Join(err, tx.Exec(`UPDATE workers SET outcome = 'done'`))
		})
		if err := dog.Check(t.Context(), agent.Agent{ID: w.ID, Role: mailbox.WorkerRole}); !errors.Is(err, agent.ErrAgain) {
			t.Fatalf("the first look gave %v", err)
		}
		if err := dog.Check(t.Context(), agent.Agent{ID: w.ID, Role: mailbox.WorkerRole}); err != nil || cheap.asked != 1 {
			t.Errorf("the second look gave %v, after %d verdicts", err, cheap.asked)
		}
	})
}

var roomy = config.NewLive(&config.Config{Limits: config.Limits{TokensPerDay: 1e6, TokensTotal: 1e6}})
