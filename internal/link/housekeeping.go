package link

import "context"

// Housekeeping is the part of a [Runner] that removes what is no longer needed.
type Housekeeping interface {
	// RemoveClone delivers what a Worker's clone holds beyond its branch, and
	// then removes the clone and its caches. It refuses if work would be lost.
	// Diff and Apply work as before, no branch is deleted, and
	// [Workspaces.Sync] makes the clone again.
	RemoveClone(ctx context.Context, req DeliverRequest) (Branch, error)
	// Tidy removes the runner's own old leftovers.
	Tidy(ctx context.Context) error
}

func (r Remote) RemoveClone(ctx context.Context, req DeliverRequest) (Branch, error) {
	return ask[Branch](ctx, r, "RemoveClone", req)
}

func (r Remote) Tidy(ctx context.Context) error { return tell(ctx, r, "Tidy", nil) }
