package api

import (
	"context"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func (s *Server) addThreads() {
	read := needs(access.Read)
	handle(s, op{route: "GET /threads", summary: "List Threads, oldest first", scopes: read},
		func(ctx context.Context, in *Paging) (record.Page[record.Thread], error) {
			return store.Threads(s.DB.Read(ctx), viewer(ctx), in.span())
		})
	handle(s, op{route: "GET /threads/{id}", summary: "Get a Thread", scopes: read}, s.thread)
	handle(s, op{route: "GET /threads/{id}/triggers", summary: "List a Thread's Triggers, oldest first", scopes: read}, s.threadTriggers)
}

func (s *Server) thread(ctx context.Context, in *ByID) (record.Thread, error) {
	r := s.DB.Read(ctx)
	thread, err := visible(ctx, r, record.ThreadPrefix, in.ID, store.Thread)
	if err != nil {
		return thread, err
	}
	return store.WithWorkers(r, thread)
}

func (s *Server) threadTriggers(ctx context.Context, in *struct {
	ByID
	Paging
}) (record.Page[record.Trigger], error) {
	return visible(ctx, s.DB.Read(ctx), record.ThreadPrefix, in.ID, func(r store.Reader, id string) (record.Page[record.Trigger], error) {
		return store.Triggers(r, id, in.span())
	})
}
