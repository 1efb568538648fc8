package agent

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

const testAgent = "wkr_underthetest"

// oneTool is a role whose model calls its tool once for each batch.
type oneTool struct {
	run   func(context.Context, *Call, struct{}) (Result, error)
	asked atomic.Int32
}

func (o *oneTool) Complete(context.Context, model.Request) (model.Answer, error) {
	o.asked.Add(1)
	return model.Answer{Message: model.Message{Role: model.Assistant, Calls: []model.ToolCall{{ID: "c", Name: "act"}}}}, nil
}

func (o *oneTool) Brief(context.Context, Agent) (Brief, error) {
	return Brief{
		Model: &model.Model{Client: o, Name: "test/model"}, Budget: 8000, Style: window.Style{Message: 100},
		Tools: []Tool{NewTool("act", "Act.", o.run)},
	}, nil
}

func (*oneTool) Opening(store.Reader, Agent) ([]window.Section, error) { return nil, nil }
func (*oneTool) Conclude(*store.Tx, Agent, window.Step) (Next, error)  { return Next{}, nil }
func (*oneTool) GiveUp(*store.Tx, Agent, string) error                 { return nil }

type noNotes struct{}

func (noNotes) Revision(store.Reader) (int64, error) { return 0, nil }
func (noNotes) Section(store.Reader, store.Viewer) (window.Section, error) {
	return window.Section{}, nil
}
func (noNotes) Since(store.Reader, store.Viewer, int64) (string, error) { return "", nil }

func deliver(t *testing.T, db *store.DB) (sent record.Trigger) {
	storetest.Write(t, db, func(tx *store.Tx) error {
		chat, err := store.LocalThread(tx, store.ChatKey)
		if err == nil {
			sent, err = store.AppendTrigger(tx, record.Trigger{ThreadID: chat, Kind: record.KindMessage, Text: "hello"}, nil)
		}
		return errors.Join(err, mailbox.Open(tx, testAgent, mailbox.WorkerRole, ""), mailbox.Deliver(tx, testAgent, sent, true, ""))
	})
	return sent
}

func schedule(t *testing.T, db *store.DB, role Role) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		cfg := config.NewLive(&config.Config{Limits: config.Limits{Workers: 1}})
		s := &Scheduler{DB: db, Roles: map[string]Role{mailbox.WorkerRole: role}, Config: cfg, Notes: noNotes{}}
		if err := s.Run(ctx); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// result waits for the agent to go idle, and returns its last call's result.
func result(t *testing.T, db *store.DB) string {
	t.Helper()
	r := db.Read(t.Context())
	err := db.Await(t.Context(), store.EventsTopic, func() (bool, error) {
		return store.Exists(r, `SELECT 1 FROM agents WHERE NOT mid_turn AND wake_seq = read_seq AND lease_until = 0`)
	})
	steps, loadErr := LatestSteps(r, testAgent, 1)
	if err := errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	return steps[0].Calls[0].Result
}

func TestAnInterruptedCallIsFinishedUnderItsOwnID(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		began := make(chan string)
		first := &oneTool{run: func(ctx context.Context, call *Call, _ struct{}) (Result, error) {
			began <- call.ID
			<-ctx.Done()
			return Result{}, ctx.Err()
		}}
		deliver(t, db)
		stop := schedule(t, db, first)
		id := <-began
		stop()

		second := &oneTool{run: func(_ context.Context, call *Call, _ struct{}) (Result, error) { return Result{Text: call.ID}, nil }}
		schedule(t, db, second)
		if got := result(t, db); got != id || second.asked.Load() != 0 {
			t.Errorf("%s was finished as %s, after %d more model calls", id, got, second.asked.Load())
		}
	})
}

func TestAnOvertakenHolderCanWriteNothing(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		var tries, effects atomic.Int32
		deliver(t, db)
		schedule(t, db, &oneTool{run: func(ctx context.Context, call *Call, _ struct{}) (Result, error) {
			if tries.Add(1) == 1 {
				// Another hub takes the agent over, and dies.
				if err := db.Exec(ctx, `UPDATE agents SET epoch = epoch + 1, lease_until = 0`); err != nil {
					return Result{}, err
				}
			}
			return call.Commit(context.WithoutCancel(ctx), func(*store.Tx) (Result, error) {
				effects.Add(1)
				return Result{Text: "once"}, nil
			})
		}})
		if result(t, db); tries.Load() != 2 || effects.Load() != 1 {
			t.Errorf("%d effects in %d tries", effects.Load(), tries.Load())
		}
	})
}

func TestACallThatKeepsFailingIsReportedAsUnknown(t *testing.T) {
	db := storetest.Open(t)
	deliver(t, db)
	schedule(t, db, &oneTool{run: func(context.Context, *Call, struct{}) (Result, error) { return Result{}, errors.New("broken") }})
	if got := result(t, db); !strings.Contains(got, "unknown (broken)") {
		t.Error(got)
	}
}

func TestAPersonWhoHasWaitedAMinuteIsToldWhyOnce(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		waiting := deliver(t, db)
		deliver(t, db)
		notices := func() []string {
			_, err := (&Scheduler{DB: db}).explainDelays(t.Context())
			texts, readErr := store.Column[string](db.Read(t.Context()), `SELECT text FROM triggers WHERE thread_id = $1 AND kind = 'notice'`, waiting.ThreadID)
			if err := errors.Join(err, readErr); err != nil {
				t.Fatal(err)
			}
			return texts
		}
		if early := notices(); len(early) > 0 {
			t.Errorf("told at once: %q", early)
		}
		storetest.Write(t, db, func(tx *store.Tx) error {
			return errors.Join(tx.Exec(`UPDATE mailbox SET created = created - 61000`), tx.Exec(`UPDATE agents SET problem = 'the provider is overloaded'`))
		})
		notices()
		if told := notices(); len(told) != 1 || !strings.Contains(told[0], "overloaded") {
			t.Errorf("told: %q", told)
		}
	})
}

func TestADraftShowsTheReplyAsFarAsItHasCome(t *testing.T) {
	var drafts Drafts
	router := Agent{ID: "router:sam", Viewer: "sam"}
	_, onArguments := drafts.begin(router, "thr_x")
	for _, c := range []struct{ delta, want string }{
		{`{"decisions": [{"action": "reply", "text": "Ol`, "Ol"},
		{`\u00e`, "Ol"},
		{`1 \"you\`, `Olá "you`},
		{`"", "trigger": "trg_x"}]}`, `Olá "you"`},
	} {
		_, changed := drafts.Watch("sam")
		onArguments(c.delta)
		<-changed
		if got, _ := drafts.Watch("sam"); len(got) != 1 || got[0].Text != c.want {
			t.Errorf("after %q: %v, want %q", c.delta, got, c.want)
		}
	}
	if others, _ := drafts.Watch("kim"); len(others) > 0 {
		t.Errorf("a private draft is shown to others: %v", others)
	}
}
