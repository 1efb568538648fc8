package app

import (
	"earshot/internal/hub/channel"
	"earshot/internal/hub/watch"
)

func (h *Hub) wireWatches() {
	keeper := &watch.Keeper{DB: h.db, Intake: h.intake, Hearing: h.hearing, Hosts: h.codeHosts}
	h.intake.Watches = keeper
	h.background(keeper.Run)
	h.api.AddWatches()
	h.agents.routerActs = append(h.agents.routerActs, keeper.RouterTool())
	h.agents.workerActs = append(h.agents.workerActs, keeper.WorkerTool())
}

func (h *Hub) hearing() (all []channel.Hearing) {
	for _, each := range channels {
		if each.Hears != nil {
			all = append(all, each.Hears(h.live.Now()))
		}
	}
	return all
}
