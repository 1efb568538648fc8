package tools

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/link"
	"earshot/internal/record"
)

type callArgs struct {
	Server    string                     `json:"server"`
	Tool      string                     `json:"tool"`
	Arguments map[string]json.RawMessage `json:"arguments,omitempty" doc:"As the tool's schema says."`
	Timeout   string                     `json:"timeout,omitempty" doc:"Such as 90s or 2h. The default is 30m."`
}

func (s *Set) callTool(ctx context.Context, call *agent.Call, args callArgs) (_ agent.Result, err error) {
	use := link.MCPCall{Server: args.Server, Tool: args.Tool, Arguments: json.RawMessage("{}")}
	if args.Tool == "" {
		return agent.Result{}, record.Invalid("the tool's name is empty; find_tools lists them")
	}
	if args.Arguments != nil {
		use.Arguments, _ = json.Marshal(args.Arguments) // They were JSON.
	}
	return s.useServer(ctx, call, use, args.Timeout)
}

func (s *Set) useServer(ctx context.Context, call *agent.Call, use link.MCPCall, timeout string) (_ agent.Result, err error) {
	if !slices.Contains(s.Servers, use.Server) {
		return agent.Result{}, record.Invalid("you have no MCP server %q; yours are: %s",
			record.Line(use.Server, 60), strings.Join(s.Servers, ", "))
	}
	spec := link.JobSpec{MCP: &use}
	if spec.Timeout, err = jobs.ParseTimeout(timeout); err != nil {
		return agent.Result{}, err
	}
	return s.quick(ctx, call, spec)
}
