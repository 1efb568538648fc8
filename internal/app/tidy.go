package app

import (
	"context"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/ops/prune"
)

func (h *Hub) tidy(ctx context.Context) {
	keep := func() time.Duration { return h.live.Now().Limits.KeepBodies.Duration }
	prune.Tidy(ctx, h.db, keep, channelNames(func(c channel.Definition) bool { return c.WordsInBodies })...)
}
