package app

import (
	"context"
	"fmt"
	"log/slog"

	"earshot/internal/datadir"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
)

func (h *Hub) wireSeal(ctx context.Context) error {
	if h.db.Shared() {
		if err := h.db.JoinSeal(ctx, h.Data.Path(datadir.Database+store.SealSuffix), h.Token); err != nil {
			return fmt.Errorf("share the sealing key: %w", err)
		}
		h.background(h.db.ShareKeys)
	}
	// A hub on a full disk must still start.
	if err := jobs.SealStored(ctx, h.db); err != nil {
		slog.Warn("stored commands could not be sealed; the next start tries again", "error", err)
	}
	h.background(func(ctx context.Context) { agent.SealStored(ctx, h.db) })
	return nil
}
