package api

import (
	"context"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func (s *Server) addThreads() {
	handle(s, op{route: "GET /threads", summary: "List Threads, oldest first", scopes: canRead},
		func(ctx context.Context, in *Paging) (record.Page[record.Thread], error) {
			return store.Threads(s.DB.Read(ctx), viewer(ctx), in.span())
		})
	handle(s, op{route: "GET /threads/{id}", summary: "Get a Thread", scopes: canRead}, s.thread)
	handle(s, op{route: "GET /threads/{id}/triggers", summary: "List a Thread's Triggers, oldest first", scopes: canRead}, s.threadTriggers)
}

func (s *Server) thread(ctx context.Context, in *ByID) (record.Thread, error) {
	r := s.DB.Read(ctx)
	thread, err := visible(r, viewer(ctx), record.ThreadPrefix, in.ID, store.Thread)
	if err != nil {
		return thread, err
	}
	return store.WithWorkers(r, thread)
}

func (s *Server) threadTriggers(ctx context.Context, in *struct {
	ByID
	Paging
}) (record.Page[record.Trigger], error) {
	list := func(r store.Reader, id string) (record.Page[record.Trigger], error) {
		return store.Triggers(r, id, in.span())
	}
	return visible(s.DB.Read(ctx), viewer(ctx), record.ThreadPrefix, in.ID, list)
}
