package app

import (
	"context"
	"fmt"

	"earshot/internal/hub/memory/search"
)

func (h *Hub) openIndex(ctx context.Context) (index *search.Index, err error) {
	index = &search.Index{DB: h.db, Model: h.Config.Search.Embeddings}
	if index.Model != "" {
		if index.Embedder, err = h.catalog.Embedder(ctx, index.Model); err != nil {
			return nil, fmt.Errorf("embeddings under [search]: %w", err)
		}
	}
	return index, nil
}
