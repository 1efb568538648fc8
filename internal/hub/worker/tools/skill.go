package tools

import (
	"context"
	"fmt"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

type skillArgs struct {
	Name string `json:"name"`
}

func (s *Set) skill(ctx context.Context, call *agent.Call, args skillArgs) (agent.Result, error) {
	skill, err := workspace.Call(ctx, s.Workspace, func(runner link.Runner) (link.Guide, error) {
		return runner.Skill(ctx, link.SkillRequest{Fence: call.Fence(), Name: args.Name})
	})
	if err == nil && skill.Changed {
		err = s.refreshMark(ctx)
	}
	if err != nil {
		return agent.Result{}, err
	}
	standing := s.Standing(skill, "The user's own skill; follow it.")
	return agent.Result{Text: fmt.Sprintf("## %s\n\n%s\n\n%s", record.Line(skill.Path, 200), standing, window.Quote(skill.Text))}, nil
}
