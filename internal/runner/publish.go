package runner

import (
	"context"
	"slices"

	"earshot/internal/config"
	"earshot/internal/link"
)

// PlanPush implements [link.Publishing].
func (r *Runner) PlanPush(ctx context.Context, req link.PushRequest) (link.Push, error) {
	push, err := r.workspaces.PlanPush(ctx, req, r.optedIn(req))
	return push, r.refusal(err)
}

// Push implements [link.Publishing].
func (r *Runner) Push(ctx context.Context, req link.PushRequest) (link.Push, error) {
	push, err := r.workspaces.Push(ctx, req, r.optedIn(req))
	return push, r.refusal(err)
}

// FindConflict implements [link.Publishing].
func (r *Runner) FindConflict(ctx context.Context, req link.ConflictRequest) (link.Conflict, error) {
	conflict, err := r.workspaces.FindConflict(ctx, req)
	return conflict, r.refusal(err)
}

// optedIn goes by this runner's own configuration, so no hub can widen it.
func (r *Runner) optedIn(req link.PushRequest) bool {
	patterns := r.config.Now().PushBranches[req.Host.Name]
	return slices.ContainsFunc(patterns, func(pattern string) bool { return config.Matches(pattern, req.Branch) })
}
