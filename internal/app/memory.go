package app

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/memory/recall"
)

func (h *Hub) wireMemory(ctx context.Context) error {
	index := h.openIndex(ctx)
	h.background(index.Run)

	h.api.AddMemory(index, &forget.Eraser{DB: h.db, Index: index, Secrets: h.Secrets})

	tools := []agent.Tool{recall.Tool(h.db), index.Tool()}
	h.agents.routerTools = append(append(h.agents.routerTools, tools...), notes.RouterTool(h.people))
	h.agents.workerTools = append(append(h.agents.workerTools, tools...), notes.WorkerTool(h.people))
	h.wireList()
	return nil
}
