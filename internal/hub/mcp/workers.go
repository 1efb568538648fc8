package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/hub/access"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

const (
	workerTask = "worker"
	// source is that of the messages that start a Worker.
	source = intake.MCPSource
)

// workerKind offers Workers, as tools and as tasks.
type workerKind struct{ Options }

type startWorkerArgs struct {
	Task      string `json:"task" doc:"What to do, and how to tell that it is done. The Worker sees nothing of your conversation."`
	Body      string `json:"body,omitempty" doc:"A log or document that goes with it."`
	Profile   string `json:"profile,omitempty"`
	Workspace string `json:"workspace,omitempty" doc:"Where there are several."`
	Keyed
}

type workerArgs struct {
	ID string `json:"worker_id"`
}

type workerStatusArgs struct {
	ID string `json:"worker_id"`
	Waiting
}

type messageArgs struct {
	ID   string `json:"worker_id"`
	Text string `json:"text"`
	Keyed
}

// A workerView is a Worker for a model to read.
type workerView struct {
	ID         string             `json:"worker_id"`
	State      record.WorkerState `json:"state"`
	ThreadID   string             `json:"thread_id"`
	Problem    string             `json:"problem,omitempty"`
	Branch     string             `json:"branch,omitempty"`
	HasChanges bool               `json:"has_changes,omitempty"`
	Report     *record.Report     `json:"report,omitempty"`
}

func viewOfWorker(w record.Worker) workerView {
	view := workerView{ID: w.ID, State: w.State, ThreadID: w.ThreadID, Problem: w.Problem, Branch: w.Branch, HasChanges: w.HasChanges}
	if !w.State.Live() {
		view.Report = w.Report
	}
	return view
}

// profiles names those beside the default.
func (k workerKind) profiles() []string {
	return slices.Sorted(maps.Keys(k.Intake.Config.Now().Workers))
}

func (k workerKind) describeProfiles() string {
	if names := k.profiles(); len(names) > 0 {
		return " Profiles beside the default: " + strings.Join(names, ", ") + "."
	}
	return ""
}

func (k workerKind) addTools(s *Server) {
	AddTool(s, Spec{Name: "start_worker", Scopes: k.Scopes(),
		Description: "Hand a task to a Worker: an agent that works in its own clone of Earshot's workspace, and reports with a branch. " +
			"If the answer has no report yet, follow it with get_worker_status.", More: k.describeProfiles}, k.start)
	AddTool(s, Spec{Name: "get_worker_status", Scopes: needs(access.Read), ReadOnly: true,
		Description: "See where a Worker stands, with its report once it has one. A blocked one needs an answer by message_worker."}, k.status)
	AddTool(s, Spec{Name: "message_worker", Scopes: k.Scopes(),
		Description: "Answer a Worker's question, or steer it. One that is done resumes, with its history."}, k.message)
	AddTool(s, Spec{Name: "stop_worker", Scopes: k.Scopes(), Description: "Stop a Worker and its jobs."}, k.stop)
}

func visibleWorker(ctx context.Context, r store.Reader, id string) (record.Worker, error) {
	w, err := store.Visible(r, viewer(ctx), record.WorkerPrefix, id, crew.Get)
	if err != nil || w.State.Live() {
		return w, err
	}
	return crew.Detail(r, w)
}

// start needs no Router call: the caller has decided already, so the Router is only told.
func (k workerKind) start(ctx context.Context, _ *sdk.CallToolRequest, args startWorkerArgs) (Outcome, error) {
	if args.Profile == "default" && !slices.Contains(k.profiles(), args.Profile) {
		args.Profile = ""
	}
	if err := k.check(ctx, args); err != nil {
		return Outcome{}, err
	}
	who := access.From(ctx)
	key := store.Fingerprint(who.Caller(), cmp.Or(args.Key, rand.Text()))
	receipt, err := k.Intake.Submit(ctx, channel.Event{
		Source: source, Key: key, Kind: record.KindMessage, Author: who.Name, Trust: channel.Trusted,
		Text: args.Task, Body: []byte(args.Body), Gate: record.Tell, Why: "handed straight to a Worker",
		Thread: channel.Thread{Key: source + ":" + key},
	})
	if err != nil {
		return Outcome{}, err
	}
	w, err := store.Write(ctx, k.DB, func(tx *store.Tx) (record.Worker, error) {
		id, err := startOnce(tx, receipt.ID, args)
		if err != nil {
			return record.Worker{}, err
		}
		return visibleWorker(ctx, tx, id)
	})
	return Outcome{Result: structured(viewOfWorker(w)), Began: &Work{Kind: workerTask, Subject: w.ID, Cause: receipt.ID}}, err
}

// check refuses before anything is stored.
func (k workerKind) check(ctx context.Context, args startWorkerArgs) error {
	switch {
	case strings.TrimSpace(args.Task) == "" || len(args.Task) > crew.MaxTask:
		return record.Invalid(`the task must have 1 to %d bytes; put long material in "body"`, crew.MaxTask)
	case args.Profile != "" && !slices.Contains(k.profiles(), args.Profile):
		return record.Invalid("there is no profile %q; use one of: %s",
			record.Line(args.Profile, 40), strings.Join(append([]string{"default"}, k.profiles()...), ", "))
	}
	if _, err := runners.Pick(k.DB.Read(ctx), args.Workspace, ""); !errors.Is(err, link.ErrAway) {
		return err
	}
	return nil
}

// startOnce returns the ID of the Worker for a message, which a repeat finds again.
func startOnce(tx *store.Tx, originID string, args startWorkerArgs) (string, error) {
	args.Workspace = record.Storable(args.Workspace)
	key := store.Fingerprint("mcp worker", originID)
	request := store.Fingerprint(args.Task, args.Body, args.Profile, args.Workspace)
	earlier, err := store.Occurred(tx, key)
	switch {
	case err != nil:
		return "", err
	case earlier.Fingerprint == request:
		return store.Value[string](tx, `SELECT w.id FROM links l JOIN workers w ON w.id = l.from_id AND w.origin = l.to_id
			WHERE l.to_id = $1 AND l.relation = $2 ORDER BY w.seq`, originID, store.Given)
	case earlier.TriggerID != "":
		return "", record.Invalid("this idempotency key belongs to %s, which was another task; use a fresh key", originID)
	}
	origin, err := store.Trigger(tx, originID)
	if err != nil {
		return "", err
	}
	w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: args.Task, Profile: args.Profile, Workspace: args.Workspace})
	if err != nil {
		return "", err
	}
	return w.ID, store.MarkOccurred(tx, key, store.Occurrence{TriggerID: originID, Fingerprint: request})
}

func (k workerKind) status(ctx context.Context, _ *sdk.CallToolRequest, args workerStatusArgs) (Outcome, error) {
	var w record.Worker
	err := args.await(ctx, k.DB, func() (_ bool, err error) {
		w, err = visibleWorker(ctx, k.DB.Read(ctx), args.ID)
		return !w.State.Live(), err
	})
	return Outcome{Result: structured(viewOfWorker(w))}, err
}

func (k workerKind) message(ctx context.Context, _ *sdk.CallToolRequest, args messageArgs) (Outcome, error) {
	if args.ID == "" {
		return Outcome{}, record.NotFound(args.ID)
	}
	receipt, err := k.Intake.Send(ctx, intake.Message{From: viewer(ctx), Worker: args.ID, Text: args.Text, Key: args.Key})
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Result: structured(map[string]any{"worker_id": args.ID, "id": receipt.ID})}
	// A task shows the report, which for a Worker of someone else's takes the scope to read.
	who := access.From(ctx)
	follows, err := store.Exists(k.DB.Read(ctx), `SELECT 1 FROM mcp_tasks WHERE caller = $1 AND subject = $2`, who.Caller(), args.ID)
	if follows || who.May(access.Read) {
		outcome.Began = &Work{Kind: workerTask, Subject: args.ID, Cause: receipt.ID}
	}
	return outcome, err
}

func (k workerKind) stop(ctx context.Context, _ *sdk.CallToolRequest, args workerArgs) (Outcome, error) {
	err := k.DB.Write(ctx, func(tx *store.Tx) error {
		w, err := visibleWorker(ctx, tx, args.ID)
		if err != nil {
			return err
		}
		return crew.Stop(tx, w, "at the request of "+access.From(ctx).Name)
	})
	return Outcome{Result: structured(map[string]any{"worker_id": args.ID, "state": record.WorkerStopped})}, err
}
