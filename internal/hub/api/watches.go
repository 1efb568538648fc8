package api

import (
	"context"

	"earshot/internal/hub/watch"
	"earshot/internal/record"
)

// AddWatches adds the routes under /watches.
func (s *Server) AddWatches() {
	handle(s, op{route: "GET /watches", summary: "List the watches that wait for an event", scopes: canRead},
		func(ctx context.Context, in *Paging) (record.Page[watch.Watch], error) {
			return watch.List(s.DB.Read(ctx), viewer(ctx), in.span())
		})
	handle(s, op{route: "GET /watches/{id}", summary: "Get a watch, also after its end", scopes: canRead},
		func(ctx context.Context, in *ByID) (watch.Watch, error) {
			return watch.Show(s.DB.Read(ctx), viewer(ctx), in.ID)
		})
	handle(s, op{route: "DELETE /watches/{id}", summary: "Cancel a watch", scopes: canSend}, changing(s, watch.Cancel))
}
