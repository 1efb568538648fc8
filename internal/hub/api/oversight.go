package api

import (
	"context"

	"earshot/internal/config"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Cost is the answer of GET /cost.
type Cost struct {
	Items []spend.Row `json:"items"`
	Caps  []spend.Cap `json:"caps"`
}

// Pausing says whether everything is paused.
type Pausing struct {
	Paused bool `json:"paused"`
}

// AddOversight adds the routes for cost, pausing and resuming.
func (s *Server) AddOversight(cfg *config.Live) {
	handle(s, op{route: "GET /cost", summary: "See what models have cost", scopes: canRead},
		func(ctx context.Context, in *struct {
			Days int `query:"days" default:"30" minimum:"1" maximum:"3660" doc:"Today and the days before it."`
		}) (cost Cost, err error) {
			if cost.Items, err = spend.Report(s.DB.Read(ctx), in.Days); err != nil {
				return cost, err
			}
			cost.Caps, err = spend.Caps(s.DB.Read(ctx), cfg.Now().Limits, "")
			return cost, err
		})

	// Pausing is as harmless as stopping; resuming may spend more than was allowed.
	handle(s, op{route: "POST /pause", summary: "Pause every agent", scopes: canSend},
		func(ctx context.Context, _ *struct{}) (Pausing, error) {
			return Pausing{true}, s.DB.Write(ctx, pause.All)
		})
	handle(s, op{route: "POST /resume", summary: "End a pause, or go on past a cap", scopes: canApprove},
		func(ctx context.Context, _ *struct{}) (Pausing, error) {
			return Pausing{false}, s.DB.Write(ctx, pause.ResumeAll)
		})
	handle(s, op{route: "POST /workers/{id}/pause", summary: "Pause a Worker", scopes: canSend},
		s.changeWorker(func(tx *store.Tx, w record.Worker, by string) error { return crew.Pause(tx, w, "by "+by) }))
	handle(s, op{route: "POST /workers/{id}/resume", summary: "Let a paused Worker go on", scopes: canApprove},
		s.changeWorker(func(tx *store.Tx, w record.Worker, _ string) error { return pause.ResumeWorker(tx, w) }))
}
