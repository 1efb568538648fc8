package app

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/oversight/fallback"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/oversight/watchdog"
)

func (h *Hub) wireOversight(context.Context) error {
	h.wireVia()
	h.wireHousekeeping()
	meter := &spend.Meter{DB: h.db, Limits: h.Config.Limits}
	backup := &fallback.Switch{DB: h.db, Config: h.Config, Models: h.Models}
	dog := &watchdog.Watchdog{DB: h.db, Models: h.Models, Meter: meter}
	// Innermost first: the model is chosen, then metered, and a pause comes before all.
	h.agents.wrappers = append(h.agents.wrappers, backup.Wrap, meter.Wrap, dog.Wrap,
		func(role agent.Role) agent.Role { return pause.Wrap(h.db, role) })
	h.background(dog.Run)
	h.api.AddOversight(h.Config.Limits)
	h.api.AddEval()
	return nil
}
