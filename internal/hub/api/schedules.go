package api

import (
	"context"
	"net/http"

	"earshot/internal/hub/access"
	"earshot/internal/hub/places"
	"earshot/internal/hub/schedule"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A NewSchedule is the body of POST /schedules.
type NewSchedule struct {
	Thread string `json:"thread" doc:"chat, a topic's name, or a Thread's ID."`
	schedule.Wish
}

// AddSchedules adds the routes under /schedules.
func (s *Server) AddSchedules() {
	handle(s, op{route: "GET /schedules", summary: "List the schedules that have runs to come", scopes: canRead},
		func(ctx context.Context, in *Paging) (record.Page[schedule.Schedule], error) {
			return schedule.List(s.DB.Read(ctx), viewer(ctx), in.span())
		})
	handle(s, op{route: "GET /schedules/{id}", summary: "Get a schedule", scopes: canRead},
		func(ctx context.Context, in *ByID) (schedule.Schedule, error) {
			return schedule.Get(s.DB.Read(ctx), viewer(ctx), in.ID)
		})
	handle(s, op{route: "POST /schedules", summary: "Have something done later", scopes: canSend, status: http.StatusCreated},
		func(ctx context.Context, in *struct {
			Keyed
			Body NewSchedule
		}) (schedule.Schedule, error) {
			return store.Write(ctx, s.DB, func(tx *store.Tx) (schedule.Schedule, error) {
				thread, err := s.Intake.Named(tx, viewer(ctx), in.Body.Thread)
				if err != nil {
					return schedule.Schedule{}, err
				}
				wish := in.Body.Wish
				if wish.DeliverTo != "" {
					place, err := places.Named(tx, s.Intake.Config.Now(), wish.DeliverTo)
					if err != nil {
						return schedule.Schedule{}, err
					}
					wish.DeliverTo = place.Name
				}
				return schedule.AddOnce(tx, thread.ID, access.From(ctx).Name, in.key(), wish)
			})
		})
	handle(s, op{route: "DELETE /schedules/{id}", summary: "Cancel a schedule", scopes: canSend}, changing(s, schedule.Cancel))
}
