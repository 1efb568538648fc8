package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/link"
)

type findArgs struct {
	Server string `json:"server"`
	Query  string `json:"query,omitempty" doc:"A tool's name, or a few words. Without it, every tool is listed in brief."`
}

func (s *Set) findTools(ctx context.Context, call *agent.Call, args findArgs) (agent.Result, error) {
	return s.useServer(ctx, call, link.MCPCall{Server: args.Server, Query: args.Query}, "")
}
