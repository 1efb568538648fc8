package worker

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A script is a model that makes these calls, one to a step.
type script struct {
	agent.Models
	calls []model.ToolCall
	// shown has what was new in each request.
	shown []string
}

func (s *script) Worker(context.Context, string) (string, error) { return "test/model", nil }

func (s *script) Open(_ context.Context, name string) (*model.Model, error) {
	return &model.Model{Client: s, Name: name}, nil
}

func (s *script) Complete(_ context.Context, req model.Request) (model.Answer, error) {
	call := s.calls[min(len(s.shown), len(s.calls)-1)]
	call.ID = fmt.Sprint("c", len(s.shown))
	s.shown = append(s.shown, fmt.Sprint(req.Messages[len(req.Messages)-1]))
	return model.Answer{Message: model.Message{Role: model.Assistant, Calls: []model.ToolCall{call}}}, nil
}

// A mover is a runner on whose remote something has always moved.
type mover struct{ link.Runner }

var checkout = link.Checkout{Workspace: "app", Base: "main at 1", Refs: "You have origin/main."}

func (mover) MCPServers(context.Context) ([]string, error) { return nil, nil }

func (mover) Prepare(context.Context, link.PrepareRequest) (link.Checkout, error) {
	return checkout, nil
}

func (mover) Sync(_ context.Context, req link.SyncRequest) (link.Synced, error) {
	return link.Synced{News: "Fetched main " + req.From.Ref, Checkout: checkout}, nil
}

func (mover) Deliver(context.Context, link.DeliverRequest) (link.Branch, error) {
	return link.Branch{Stat: "1 file changed"}, nil
}

func TestAWorkerSyncsReportsAndResumesWithNoStepToSpare(t *testing.T) {
	db := storetest.Open(t)
	storetest.Exec(t, db, `INSERT INTO runners (name, connected, seen, info) VALUES ('box', TRUE, 0, '{"name": "box", "workspaces": [{"name": "app"}]}')`)
	cfg, err := config.Parse("config.toml", nil)
	if err != nil {
		t.Fatal(err)
	}
	models := &script{calls: []model.ToolCall{
		{Name: "sync", Arguments: `{"from": 12}`}, {Name: "report", Arguments: `{"status": "done", "text": "Done.", "skip_hooks": true}`},
	}}
	keeper := &workspace.Keeper{DB: db, Config: config.NewLive(cfg), Find: func(string) (link.Runner, error) { return mover{}, nil }}
	scheduler := &agent.Scheduler{
		DB: db, Config: keeper.Config, Notes: notes.Shown{}, Checks: []agent.Check{keeper.Ready},
		Roles: map[string]agent.Role{mailbox.WorkerRole: &Role{Keeper: keeper, Models: models}},
	}
	var running sync.WaitGroup
	running.Go(func() { _ = scheduler.Run(t.Context()) })
	t.Cleanup(running.Wait)

	var w record.Worker
	for _, text := range []string{"Work.", "Rebase."} {
		message := storetest.Append(t, db, record.Trigger{ThreadID: w.ThreadID, Kind: record.KindMessage, Text: text})
		storetest.Write(t, db, func(tx *store.Tx) (err error) {
			w, _, err = crew.Start(tx, crew.Order{Origin: message, Task: text})
			return err
		})
		err := db.Await(t.Context(), store.EventsTopic, func() (_ bool, err error) {
			w, err = crew.Get(db.Read(t.Context()), w.ID)
			return !w.State.Live(), err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err = crew.Detail(db.Read(t.Context()), w)
	if err != nil || len(models.shown) != 3 || !w.Outside || !w.HasChanges || !strings.Contains(w.Report.Text, "earshot apply") {
		t.Fatalf("after %d steps it is %+v, with the report %+v (%v)", len(models.shown), w, w.Report, err)
	}
	for step, wanted := range [][]string{{checkout.Refs}, {"Fetched main refs/pull/12/head", "outside content"}, {"Fetched main", "Rebase."}} {
		for _, want := range wanted {
			if !strings.Contains(models.shown[step], want) {
				t.Errorf("step %d lacks %q: %s", step, want, models.shown[step])
			}
		}
	}
}
