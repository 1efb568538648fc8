package app

import (
	"context"
	"fmt"

	"earshot/internal/hub/schedule"
)

func (h *Hub) wireSchedules(ctx context.Context) error {
	clock := &schedule.Clock{DB: h.db, Intake: h.intake}
	if err := clock.Configure(ctx, h.Config.Schedules); err != nil {
		return fmt.Errorf("store the schedules: %w", err)
	}
	h.background(clock.Run)
	h.api.AddSchedules()
	if !h.Config.Gate.Observing() {
		h.agents.routerTools = append(h.agents.routerTools, schedule.RouterTool())
		h.agents.workerTools = append(h.agents.workerTools, schedule.WorkerTool())
	}
	return nil
}
