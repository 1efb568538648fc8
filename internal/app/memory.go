package app

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/memory/recall"
)

func (h *Hub) wireMemory(ctx context.Context) error {
	index, err := h.openIndex(ctx)
	if err != nil {
		return err
	}
	h.background(index.Run)

	h.api.AddMemory(index, &forget.Eraser{DB: h.db, Index: index, Secrets: h.Secrets})

	tools := []agent.Tool{recall.Tool(h.db), index.Tool(), notes.Tool(func() string { return h.people.Owner().Name })}
	h.agents.routerTools = append(h.agents.routerTools, tools...)
	h.agents.workerTools = append(h.agents.workerTools, tools...)
	h.wireList()
	return nil
}
