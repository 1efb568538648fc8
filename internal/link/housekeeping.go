package link

import "context"

// Housekeeping is the part of a [Runner] that removes what is no longer needed.
type Housekeeping interface {
	// RemoveClone delivers what a Worker's clone holds beyond its branch, and
	// then removes the clone and its caches. It refuses if work would be lost.
	// Diff and Apply work as before, and no branch is deleted.
	RemoveClone(ctx context.Context, req DeliverRequest) (Branch, error)
	// RestoreClone makes a removed clone again, as it was last delivered. It
	// leaves any other clone as it is.
	RestoreClone(ctx context.Context, fence Fence) (Restoration, error)
	// Tidy removes the runner's own old leftovers.
	Tidy(ctx context.Context) error
}

// A Restoration describes a Worker's clone after [Housekeeping.RestoreClone].
type Restoration struct {
	// Count is how often the clone has been made again, ever.
	Count int64 `json:"count"`
	// Setup is as in a [Checkout].
	Setup string `json:"setup,omitempty"`
}

func (r Remote) RemoveClone(ctx context.Context, req DeliverRequest) (Branch, error) {
	return ask[Branch](ctx, r, "RemoveClone", req)
}

func (r Remote) RestoreClone(ctx context.Context, fence Fence) (Restoration, error) {
	return ask[Restoration](ctx, r, "RestoreClone", fence)
}

func (r Remote) Tidy(ctx context.Context) error { return tell(ctx, r, "Tidy", nil) }
