package app

import (
	"context"
	"fmt"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/hub/memory/search"
)

func (h *Hub) wireMemory(ctx context.Context) (err error) {
	index := &search.Index{DB: h.db, Model: h.Config.Search.Embeddings}
	if index.Model != "" {
		if index.Embedder, err = h.catalog.Embedder(ctx, index.Model); err != nil {
			return fmt.Errorf("embeddings under [search]: %w", err)
		}
	}
	h.background(index.Run)

	h.api.AddMemory(index, &forget.Eraser{DB: h.db, Index: index, Secrets: h.Secrets})

	tools := []agent.Tool{recall.Tool(h.db), index.Tool(), notes.Tool(h.people.Owner().Name)}
	h.agents.routerTools = append(h.agents.routerTools, tools...)
	h.agents.workerTools = append(h.agents.workerTools, tools...)
	return nil
}
