package runner

import (
	"context"
	"slices"
	"sync"

	"earshot/internal/link"
	"earshot/internal/redact"
)

// hubSource names the hub's traces among the runner's secrets.
const hubSource = "hub"

// tradedTraces is what the runner and its hub have told each other to hide.
type tradedTraces struct {
	mu    sync.Mutex
	offer link.Offer
	hubs  string // the version of the hub's
}

// TradeTraces implements [link.Runner].
func (r *Runner) TradeTraces(_ context.Context, hub link.Trade) (link.Trade, error) {
	r.traded.mu.Lock()
	defer r.traded.mu.Unlock()
	set := r.options.Secrets
	// A hub that takes this runner to have its traces sends them once it hears otherwise.
	if hub.Version != r.traded.hubs && len(hub.Traces) > 0 {
		set.Put(hubSource, redact.Knowledge{Traces: hub.Traces})
		r.traded.hubs = hub.Version
	}
	own := r.traded.offer.For(hub.Has, set, func(known redact.Knowledge) []redact.Trace {
		fromHub := map[redact.Trace]bool{}
		for _, trace := range set.TracesFrom(hubSource) {
			fromHub[trace] = true
		}
		// The others are those of a broker of its own.
		return append(slices.DeleteFunc(known.Traces, func(t redact.Trace) bool { return fromHub[t] }), known.OwnTraces()...)
	})
	own.Has = r.traded.hubs
	return own, nil
}
