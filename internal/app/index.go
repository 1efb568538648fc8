package app

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/model"
	"earshot/internal/hub/oversight/pause"
)

func (h *Hub) openIndex(ctx context.Context) *search.Index {
	index := &search.Index{DB: h.db}
	if h.Models != h.catalog {
		// Stand-ins have no provider.
		return index
	}
	// A hub on a full disk must still start.
	if err := search.NoteHosts(ctx, h.db, h.catalog.Hosts()); err != nil {
		slog.Warn("could not note where the providers are; one that has moved gets no embeddings until the next start", "error", err)
	}
	index.Embedding, index.Meter = h.embedding(context.WithoutCancel(ctx)), pause.Meter(h.db, h.live)
	return index
}

// embedding follows reloads at once. A provider that is picked by its key is looked for once a minute, as that opens the vault.
func (h *Hub) embedding(ctx context.Context) func() *model.Embedding {
	var mu sync.Mutex
	var chosen *model.Embedding
	var under *config.Config
	var at time.Time
	return func() *model.Embedding {
		mu.Lock()
		defer mu.Unlock()
		if now := h.live.Now(); now != under || time.Since(at) > time.Minute {
			chosen, under, at = h.catalog.Embedding(ctx), now, time.Now()
		}
		return chosen
	}
}
