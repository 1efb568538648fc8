package app

import (
	"context"
	"fmt"

	"earshot/internal/config"
	"earshot/internal/hub/channel/github"
	"earshot/internal/hub/channel/slack"
	"earshot/internal/hub/schedule"
	"earshot/internal/record"
)

func (h *Hub) wireSchedules(ctx context.Context) error {
	clock := &schedule.Clock{DB: h.db, Intake: h.intake}
	if err := clock.Configure(ctx, h.Config.Schedules, scheduleAddress); err != nil {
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

func scheduleAddress(s config.Schedule) record.Address {
	switch {
	case s.Slack != "":
		return record.Address{Channel: slack.Source, To: slack.Address(s.Slack)}
	case s.GitHub != "":
		return record.Address{Channel: github.Source, To: s.GitHub}
	}
	return record.Address{}
}
