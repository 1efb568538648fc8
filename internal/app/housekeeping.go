package app

import (
	"context"

	"earshot/internal/hub/ops/housekeeping"
)

func (h *Hub) wireHousekeeping() {
	keeper := &housekeeping.Keeper{DB: h.db, Config: h.Config, Find: h.runners.Get}
	h.runners.Sessions = append(h.runners.Sessions, keeper.Session())
	h.agents.wrappers = append(h.agents.wrappers, keeper.Wrap)
	h.background(func(ctx context.Context) { housekeeping.KeepPruned(ctx, h.db) })
}
