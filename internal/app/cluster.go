package app

import (
	"context"
	"errors"

	"earshot/internal/hub/ops/metrics"
	"earshot/internal/hub/runners"
)

func (h *Hub) wireCluster(ctx context.Context) error {
	h.closers = append(h.closers, h.api.AddRunners())
	h.api.AddOperations(h.listener.Draining, &metrics.Metrics{DB: h.db, Runners: h.runners})
	if h.db.Shared() {
		h.background(func(ctx context.Context) { runners.Sweep(ctx, h.db) })
	}
	h.runners.Traces = &runners.Traces{DB: h.db, Secrets: h.Secrets}
	h.background(h.runners.Traces.Follow)
	return errors.Join(h.runners.Traces.Load(ctx), runners.Reset(ctx, h.db))
}
