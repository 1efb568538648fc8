package api

import (
	"context"

	"earshot/internal/hub/memory/forget"
)

// A Leak is the body of POST /secrets/scrub.
type Leak struct {
	Value string `json:"value" doc:"It is neither stored nor logged."`
}

// AddForgetting adds the routes that erase content for good.
func (s *Server) AddForgetting(eraser *forget.Eraser) {
	handle(s, op{route: "DELETE /records/{id}", summary: "Forget a record, and every copy of it", scopes: ownerOnly},
		func(ctx context.Context, in *ByID) (forget.Erasure, error) {
			return eraser.Forget(ctx, viewer(ctx), in.ID)
		})
	handle(s, op{route: "POST /secrets/scrub", summary: "Take a leaked value out of every record", scopes: ownerOnly},
		func(ctx context.Context, in *struct{ Body Leak }) (forget.Scrubbing, error) {
			return eraser.Scrub(ctx, in.Body.Value)
		})
}
