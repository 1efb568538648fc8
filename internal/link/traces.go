package link

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"sync"

	"earshot/internal/redact"
)

// MaxTraces keeps a [Trade] well inside one frame. A value has about a dozen.
const MaxTraces = 40_000

// A Trade is one side's turn in [Runner.TradeTraces].
type Trade struct {
	// Version names the sender's traces, which are left out if the other side has them.
	Version string         `json:"version"`
	Traces  []redact.Trace `json:"traces,omitempty"`
	// Has is the version that the sender holds of the other side's.
	Has string `json:"has,omitempty"`
}

// An Offer is the traces that one side has for the other.
type Offer struct {
	mu sync.Mutex
	// from is replaced whenever the set changes, and so tells when to hash again.
	from    *redact.Scrubber
	version string
	traces  []redact.Trace
}

// For returns the turn for a side that has a version. pick chooses the traces.
func (o *Offer) For(has string, set *redact.Set, pick func(redact.Knowledge) []redact.Trace) Trade {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now := set.Scrubber(); now != o.from {
		traces := pick(set.Knowledge())
		o.from, o.traces = now, slices.Clip(traces[:min(len(traces), MaxTraces)])
		encoded, _ := json.Marshal(o.traces) // plain values
		sum := sha256.Sum256(encoded)
		o.version = hex.EncodeToString(sum[:16])
	}
	if has == o.version {
		return Trade{Version: o.version}
	}
	return Trade{Version: o.version, Traces: o.traces}
}

func (r Remote) TradeTraces(ctx context.Context, hub Trade) (Trade, error) {
	return ask[Trade](ctx, r, "TradeTraces", hub)
}
