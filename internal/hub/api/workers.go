package api

import (
	"context"
	"errors"
	"net/http"

	"earshot/internal/hub/worker/workspace"

	"earshot/internal/hub/access"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A WorkerMessage is the body of POST /workers/{id}/messages.
type WorkerMessage struct {
	Text string     `json:"text"`
	Body Attachment `json:"body,omitempty"`
}

func (s *Server) addWorkers() {
	read, send := needs(access.Read), needs(access.Send)
	handle(s, op{route: "GET /workers", summary: "List Workers, oldest first", scopes: read},
		func(ctx context.Context, in *struct {
			Paging
			State record.WorkerState `query:"state" enum:"queued,running,waiting,blocked,paused,done,failed,stopped"`
		}) (record.Page[record.Worker], error) {
			return crew.List(s.DB.Read(ctx), viewer(ctx), in.State, in.span())
		})
	handle(s, op{route: "GET /workers/{id}", summary: "Get a Worker", scopes: read},
		func(ctx context.Context, in *ByID) (record.Worker, error) {
			return visible(ctx, s.DB.Read(ctx), record.WorkerPrefix, in.ID, detailedWorker)
		})
	handle(s, op{route: "POST /workers/{id}/messages", summary: "Write to a Worker", scopes: send, status: http.StatusAccepted, maxBody: MaxEvent}, s.steer)
	handle(s, op{route: "DELETE /workers/{id}", summary: "Stop a Worker and its jobs", scopes: send, status: http.StatusAccepted}, s.stopWorker)
	handle(s, op{route: "GET /workers/{id}/diff", summary: "Get what a Worker changed", scopes: read},
		func(ctx context.Context, in *ByID) (link.Patch, error) { return s.patch(ctx, in.ID, link.Runner.Diff) })
	handle(s, op{route: "POST /workers/{id}/apply", summary: "Apply that to the workspace's files", scopes: needs(access.Own)},
		func(ctx context.Context, in *ByID) (link.Patch, error) { return s.patch(ctx, in.ID, link.Runner.Apply) })
}

func detailedWorker(r store.Reader, id string) (record.Worker, error) {
	w, err := crew.Get(r, id)
	if err != nil {
		return w, err
	}
	return crew.Detail(r, w)
}

func (s *Server) steer(ctx context.Context, in *struct {
	ByID
	Keyed
	Body WorkerMessage
}) (channel.Receipt, error) {
	return s.Intake.Send(ctx, intake.Message{From: viewer(ctx), Worker: in.ID, Text: in.Body.Text, Body: string(in.Body.Body), Key: in.key()})
}

func (s *Server) stopWorker(ctx context.Context, in *ByID) (record.Worker, error) {
	return s.changeWorker(ctx, in.ID, func(tx *store.Tx, w record.Worker) error {
		return crew.Stop(tx, w, "at the request of "+access.From(ctx).Name)
	})
}

func (s *Server) patch(ctx context.Context, id string, call func(link.Runner, context.Context, string) (link.Patch, error)) (patch link.Patch, err error) {
	w, err := visible(ctx, s.DB.Read(ctx), record.WorkerPrefix, id, crew.Get)
	if err != nil {
		return patch, err
	}
	if w.Runner == "" {
		return patch, record.Refuse(record.ErrConflict, "%s has not begun, so it has changed nothing", w.ID)
	}
	runner, err := s.Runners.Get(w.Runner)
	if err == nil {
		err = workspace.Salvage(ctx, s.DB, runner, w)
	}
	if err == nil {
		patch, err = call(runner, ctx, w.ID)
	}
	if err != nil && !errors.Is(err, link.ErrAway) {
		err = record.Refuse(record.ErrConflict, "%v", err)
	}
	return patch, err
}
