package api

import (
	"context"

	"earshot/internal/hub/ops/eval"
)

// EvalEvents is the answer of GET /eval/events.
type EvalEvents struct {
	Items []eval.Event `json:"items"`
}

// AddEval adds the route that exports events for `earshot eval`.
func (s *Server) AddEval() {
	handle(s, op{route: "GET /eval/events", summary: "Export the latest events that reached the Router", scopes: canRead},
		func(ctx context.Context, in *struct {
			Last int `query:"last" default:"100" minimum:"1" maximum:"10000"`
		}) (EvalEvents, error) {
			events, err := eval.Stored(s.DB.Read(ctx), viewer(ctx), in.Last)
			return EvalEvents{events}, err
		})
}
