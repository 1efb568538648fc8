package tools

import (
	"context"

	"earshot/internal/hub/agent"
)

func (s *Set) getJobStatus(ctx context.Context, call *agent.Call, args outputArgs) (agent.Result, error) {
	return s.look(ctx, call, args, false)
}
