// Package sleep waits until a context ends at the latest.
package sleep

import (
	"context"
	"time"
)

// For waits for d, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool { return On(ctx, nil, d) }

// On is [For] that also ends at a signal.
func On(ctx context.Context, signal <-chan struct{}, limit time.Duration) bool {
	select {
	case <-signal:
	case <-time.After(limit):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
