package api

import (
	"context"

	"earshot/internal/hub/intake"
	"earshot/internal/hub/ops/eval"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
)

// A GateReview is what became of the latest events.
type GateReview struct {
	Observing bool             `json:"observing" doc:"Decisions are recorded and not carried out."`
	Events    []intake.Outcome `json:"events" doc:"Oldest first."`
}

// AddGate adds GET /gate.
func (s *Server) AddGate() {
	handle(s, op{route: "GET /gate", summary: "See what the gate and the Router made of the latest events", scopes: canRead},
		func(ctx context.Context, in *struct {
			Limit int `query:"limit" minimum:"1" maximum:"500" default:"50"`
		}) (GateReview, error) {
			events, err := intake.Review(s.DB.Read(ctx), viewer(ctx), in.Limit)
			return GateReview{s.Intake.Config.Now().Gate.Observing(), events}, err
		})
}

// EvalEvents is the answer of GET /eval/events.
type EvalEvents struct {
	Items []eval.Event `json:"items"`
}

// AddEval adds the routes with which `earshot eval` gets its events and counts its calls.
func (s *Server) AddEval(meter *spend.Meter) {
	handle(s, op{route: "POST /eval/calls", summary: "Check a replay's model call against the caps, or count it", scopes: ownerOnly},
		func(ctx context.Context, in *struct{ Body spend.EvalCall }) (spend.EvalCall, error) {
			return in.Body, s.DB.Write(ctx, func(tx *store.Tx) error { return meter.Eval(tx, in.Body) })
		})
	handle(s, op{route: "GET /eval/events", summary: "Export the latest events that reached the Router", scopes: canRead},
		func(ctx context.Context, in *struct {
			Last int `query:"last" default:"100" minimum:"1" maximum:"10000"`
		}) (EvalEvents, error) {
			events, err := eval.Stored(s.DB.Read(ctx), viewer(ctx), in.Last)
			return EvalEvents{events}, err
		})
}
