package app

import (
	"earshot/internal/hub/agent"
	"earshot/internal/hub/memory/list"
)

func (h *Hub) wireList() {
	lister := &list.Lister{DB: h.db, Config: h.live}
	h.api.AddList(lister)
	h.agents.routerTools = append(h.agents.routerTools, lister.Tool())
	h.agents.workerTools = append(h.agents.workerTools, agent.Rare("past Triggers, Threads or Workers, or a digest", lister.Tool()))
}
