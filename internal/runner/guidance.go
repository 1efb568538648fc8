package runner

import (
	"context"

	"earshot/internal/link"
)

// Skill implements [link.Guiding].
func (r *Runner) Skill(ctx context.Context, req link.SkillRequest) (link.Guide, error) {
	r.learnSecrets(ctx)
	skill, err := r.workspaces.Skill(ctx, req)
	return skill, r.refusal(err)
}

// Commands implements [link.Guiding].
func (r *Runner) Commands(ctx context.Context, workspace string) ([]link.Command, error) {
	r.learnSecrets(ctx)
	commands, err := r.workspaces.Commands(ctx, workspace)
	return commands, r.refusal(err)
}

// Expand implements [link.Guiding].
func (r *Runner) Expand(ctx context.Context, req link.ExpandRequest) (string, error) {
	r.learnSecrets(ctx)
	text, err := r.workspaces.Expand(ctx, req)
	return text, r.refusal(err)
}
