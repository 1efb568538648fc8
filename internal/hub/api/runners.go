package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"

	"earshot/internal/hub/access"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link/wire"
	"earshot/internal/record"
)

// AddRunners adds the route that runners dial, and those that manage them. The
// HTTP server does not wait for a link to end; wait does.
func (s *Server) AddRunners() (wait func() error) {
	handle(s, op{route: "GET /runners", summary: "List the runners, all on one page", scopes: canRead},
		func(ctx context.Context, _ *struct{}) (record.Page[runners.Runner], error) {
			all, err := runners.List(s.DB.Read(ctx))
			return record.Page[runners.Runner]{Items: all, NextCursor: "0"}, err
		})
	handle(s, op{route: "DELETE /runners/{id}", summary: "Forget the runner with this name, and end its jobs", scopes: ownerOnly},
		s.deleting(func(tx *store.Tx, name string) error {
			if err := runners.Forget(tx, name); err != nil {
				return err
			}
			return jobs.Abandon(tx, name)
		}))
	var links sync.RWMutex
	s.Mount("GET "+wire.Path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		links.RLock()
		defer links.RUnlock()
		if err := wire.Check(r); err != nil {
			WriteError(w, err)
		} else if conn, err := wire.Accept(w, r); err == nil {
			conn.Close(s.serveLink(r, conn))
		}
	}), access.Runner)
	return func() error {
		links.Lock()
		defer links.Unlock()
		return nil
	}
}

// serveLink works with a runner until either side leaves or its token is revoked.
func (s *Server) serveLink(r *http.Request, conn *wire.Conn) wire.Goodbye {
	ctx, cancel := s.Tokens.WhileValid(r.Context(), bearer(r.Header.Get("Authorization")))
	defer cancel()
	caller := runners.Caller{Identity: conn.Identity, Token: access.From(ctx).Name}
	runner, err := s.Runners.Admit(ctx, conn.Runner(), caller)
	if err == nil {
		slog.Info("a runner has connected", "runner", runner.Name, "token", caller.Token, "from", r.RemoteAddr)
		conn.Welcome(runner.Name)
		err = runner.Serve(ctx)
	}
	goodbye := wire.Goodbye{Reason: "the hub is stopping"}
	switch {
	case errors.Is(context.Cause(ctx), access.ErrRemoved):
		goodbye = wire.Goodbye{Reason: "its token's holder is no longer under [people]", Final: true}
	case errors.Is(context.Cause(ctx), access.ErrUnknownToken):
		goodbye = wire.Goodbye{Reason: "its token was revoked", Final: true}
	case err != nil:
		goodbye = wire.Goodbye{Reason: err.Error(), Final: record.Refused(err)}
	}
	slog.Info("a runner's link has ended", "token", caller.Token, "reason", goodbye.Reason)
	return goodbye
}
