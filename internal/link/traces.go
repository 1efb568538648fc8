package link

import (
	"context"

	"earshot/internal/redact"
)

// Hiding is the part of a [Runner] by which each side masks the other's keys
// without holding them.
type Hiding interface {
	// TradeTraces takes the hub's offer, and returns the runner's.
	TradeTraces(ctx context.Context, trade Trade) (redact.Offer, error)
}

// A Trade is the hub's side of [Hiding.TradeTraces].
type Trade struct {
	// Since is the version of the runner's offer that the hub has.
	Since string `json:"since"`
	// Offer is nil if this connection has had it.
	Offer *redact.Offer `json:"offer,omitempty"`
}

func (r Remote) TradeTraces(ctx context.Context, trade Trade) (redact.Offer, error) {
	return ask[redact.Offer](ctx, r, "TradeTraces", trade)
}
