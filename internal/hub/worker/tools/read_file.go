package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/link"
)

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" doc:"The first line to show, from 1."`
	Limit  int    `json:"limit,omitempty" doc:"How many lines."`
}

// bytesPerToken is low for code, so that a page of a file is seldom cut again.
const bytesPerToken = 2

func (s *Set) readFile(ctx context.Context, call *agent.Call, args readArgs) (agent.Result, error) {
	return s.file(ctx, call, link.FileRequest{
		Op: link.ReadFile, Path: args.Path, Offset: args.Offset, Lines: args.Limit, MaxBytes: call.Room * bytesPerToken,
	})
}
