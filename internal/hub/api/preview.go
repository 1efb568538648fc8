package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/sync/errgroup"

	"earshot/internal/hub/access"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/sleep"
	"earshot/internal/tunnel"
)

// WorkerPorts is the answer of GET /workers/{id}/ports.
type WorkerPorts struct {
	Ports []int `json:"ports" doc:"The TCP ports on which its processes listen, in order."`
}

func (s *Server) addPreviews() {
	handle(s, op{route: "GET /workers/{id}/ports", summary: "List the ports of a Worker's servers", scopes: canRead},
		func(ctx context.Context, in *ByID) (WorkerPorts, error) {
			runner, err := s.runnerAtWork(ctx, in.ID)
			if err != nil {
				return WorkerPorts{}, err
			}
			ports, err := runner.Ports(ctx, in.ID)
			return WorkerPorts{append([]int{}, ports...)}, runnerRefusal(record.ErrConflict, err)
		})
	s.handleRaw(op{route: "GET /workers/{id}/preview", summary: "Open a WebSocket that leads to a Worker's servers", scopes: canSend},
		"application/octet-stream", s.preview)
	operation := s.huma.OpenAPI().Paths["/workers/{id}/preview"].Get
	operation.Security = []map[string][]string{{"token": {string(access.Read), string(access.Send)}}}
	operation.Responses = map[string]*huma.Response{"101": {
		Description: "Its binary messages carry HTTP/2 without TLS, in which each CONNECT to localhost:PORT is one TCP connection.",
	}}
}

// runnerAtWork returns the runner of a Worker that may have a server.
func (s *Server) runnerAtWork(ctx context.Context, id string) (link.Runner, error) {
	w, err := store.Visible(s.DB.Read(ctx), viewer(ctx), record.WorkerPrefix, id, crew.Get)
	switch {
	case err != nil:
		return nil, err
	case w.State.Final():
		return nil, record.Conflict("%s has ended (%s), and its servers with it", w.ID, w.State)
	case w.State == record.WorkerDone:
		return nil, record.Conflict("%s has ended (done), and its servers with it; ask it to start one and to wait for your word", w.ID)
	case w.Runner == "":
		return nil, record.Conflict("%s has not begun, so it has no server yet", w.ID)
	}
	runner, err := s.Runners.Get(w.Runner)
	if errors.Is(err, link.ErrAway) {
		err = fmt.Errorf("%w; start it with `earshot runner`, or wait until it is back", err)
	}
	return runner, err
}

// preview passes a tunnel on. Nothing that a Worker serves is ever an answer of this origin.
func (s *Server) preview(w http.ResponseWriter, r *http.Request) error {
	// A request can change what a Worker has, as a message can, and the answer shows it.
	if err := access.From(r.Context()).Need(access.Read); err != nil {
		return err
	}
	ctx, cancel := s.Tokens.WhileValid(r.Context(), bearer(r.Header.Get("Authorization")))
	defer cancel()
	preview := link.Preview{ID: rand.Text(), Worker: r.PathValue("id")}
	runner, err := s.runnerAtWork(ctx, preview.Worker)
	if err != nil {
		return err
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return record.Invalid("this route is a WebSocket for `earshot preview`; a proxy in front of the hub must let those pass")
	}
	if err := runner.OpenPreview(ctx, preview); err != nil {
		return runnerRefusal(record.ErrConflict, err)
	}
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = runner.ClosePreview(closing, preview.ID) // Unread, it ends by itself.
	}()
	if socket, err := websocket.Accept(w, r, nil); err == nil {
		defer socket.CloseNow() //nolint:errcheck // The client asks again, and is told why it ended.
		group, ctx := errgroup.WithContext(ctx)
		stream := websocket.NetConn(ctx, socket, websocket.MessageBinary)
		group.Go(func() error { return toRunner(ctx, stream, runner, preview.ID) })
		group.Go(func() error { return fromRunner(ctx, stream, runner, preview.ID) })
		group.Go(func() error { return s.whileAtWork(ctx, preview.Worker) })
		_ = group.Wait()
	}
	return nil
}

func toRunner(ctx context.Context, stream net.Conn, runner link.Runner, id string) error {
	batches := tunnel.ReadAhead(ctx, stream)
	for {
		data, err := batches.Next(ctx)
		if err != nil {
			return err
		}
		if err := runner.WritePreview(ctx, link.PreviewPart{ID: id, Data: data}); err != nil {
			return err
		}
	}
}

func fromRunner(ctx context.Context, stream net.Conn, runner link.Runner, id string) error {
	for {
		data, err := runner.ReadPreview(ctx, id)
		if err != nil {
			return err
		}
		if _, err := stream.Write(data); err != nil {
			return err
		}
	}
}

// whileAtWork returns once the Worker has ended, or may no longer be seen.
func (s *Server) whileAtWork(ctx context.Context, id string) error {
	for sleep.For(ctx, time.Second) {
		if _, err := s.runnerAtWork(ctx, id); record.Refused(err) {
			return err
		}
	}
	return ctx.Err()
}
