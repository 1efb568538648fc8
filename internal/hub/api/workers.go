package api

import (
	"context"
	"net/http"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A WorkerMessage is the body of POST /workers/{id}/messages.
type WorkerMessage struct {
	Text string   `json:"text,omitempty"`
	Body Document `json:"body,omitempty"`
	NewFiles
}

// An Apply is the optional body of POST /workers/{id}/apply.
type Apply struct {
	Reviewed string `json:"reviewed,omitempty" pattern:"^([0-9a-f]{4,64})?$" doc:"The commit of the diff that was reviewed, or its start."`
	Commit   bool   `json:"commit,omitempty" doc:"Also put the Worker's commits on the present branch."`
}

func (s *Server) addWorkers() {
	handle(s, op{route: "GET /workers", summary: "List Workers, oldest first", scopes: canRead},
		func(ctx context.Context, in *struct {
			Paging
			State record.WorkerState `query:"state" enum:"queued,running,waiting,blocked,paused,done,failed,stopped"`
		}) (record.Page[record.Worker], error) {
			return crew.List(s.DB.Read(ctx), viewer(ctx), in.State, in.span())
		})
	handle(s, op{route: "GET /workers/{id}", summary: "Get a Worker", scopes: canRead},
		func(ctx context.Context, in *ByID) (record.Worker, error) {
			return store.Visible(s.DB.Read(ctx), viewer(ctx), record.WorkerPrefix, in.ID, detailedWorker)
		})
	handle(s, op{route: "POST /workers/{id}/messages", summary: "Write to a Worker", scopes: canSend,
		status: http.StatusAccepted, maxBody: MaxEvent}, s.writeToWorker)
	handle(s, op{route: "DELETE /workers/{id}", summary: "Stop a Worker and its jobs", scopes: canSend, status: http.StatusAccepted},
		s.changeWorker(func(tx *store.Tx, w record.Worker, by string) error { return crew.Stop(tx, w, "at the request of "+by) }))
	handle(s, op{route: "GET /workers/{id}/diff", summary: "Get what a Worker changed", scopes: canRead},
		func(ctx context.Context, in *ByID) (link.Patch, error) {
			return s.patch(ctx, in.ID, func(runner link.Runner) (link.Patch, error) { return runner.Diff(ctx, in.ID) })
		})
	handle(s, op{route: "POST /workers/{id}/apply", summary: "Apply that to the workspace's files", scopes: ownerOnly}, s.apply)
}

func detailedWorker(r store.Reader, id string) (record.Worker, error) {
	w, err := crew.Get(r, id)
	if err != nil {
		return w, err
	}
	return crew.Detail(r, w)
}

func (s *Server) writeToWorker(ctx context.Context, in *struct {
	ByID
	Keyed
	Body WorkerMessage
}) (channel.Receipt, error) {
	m := intake.Message{From: viewer(ctx), Worker: in.ID, Text: in.Body.Text, Body: string(in.Body.Body), Key: in.key()}
	m.Files = in.Body.files()
	return s.Intake.Send(ctx, m)
}

// changeWorker makes a handler that answers with the Worker as it is after the change.
func (s *Server) changeWorker(change func(tx *store.Tx, w record.Worker, by string) error) byID[record.Worker] {
	return changing(s, func(tx *store.Tx, who store.Viewer, id string) (w record.Worker, err error) {
		if w, err = store.Visible(tx, who, record.WorkerPrefix, id, crew.Get); err != nil {
			return w, err
		}
		if err := change(tx, w, string(who)); err != nil {
			return w, err
		}
		return detailedWorker(tx, id)
	})
}

func (s *Server) apply(ctx context.Context, in *struct {
	ByID
	Body *Apply
}) (link.Patch, error) {
	request := link.ApplyRequest{Worker: in.ID}
	if in.Body != nil {
		request.Reviewed, request.Commit = in.Body.Reviewed, in.Body.Commit
	}
	patch, err := s.patch(ctx, in.ID, func(runner link.Runner) (link.Patch, error) { return runner.Apply(ctx, request) })
	if err == nil {
		// The files have changed whatever becomes of this, which only spares other Workers a notice.
		_ = s.DB.Write(ctx, func(tx *store.Tx) error { return crew.DropTouches(tx, in.ID) })
	}
	return patch, err
}

func (s *Server) patch(ctx context.Context, id string, call func(link.Runner) (link.Patch, error)) (patch link.Patch, err error) {
	w, err := store.Visible(s.DB.Read(ctx), viewer(ctx), record.WorkerPrefix, id, crew.Get)
	if err != nil {
		return patch, err
	}
	if w.Runner == "" {
		return patch, record.Conflict("%s has not begun, so it has changed nothing", w.ID)
	}
	runner, err := s.Runners.Get(w.Runner)
	if err != nil {
		return patch, err
	}
	if err := workspace.Salvage(ctx, s.DB, runner, w); err != nil {
		return patch, runnerRefusal(record.ErrConflict, err)
	}
	patch, err = call(runner)
	return patch, runnerRefusal(record.ErrConflict, err)
}
