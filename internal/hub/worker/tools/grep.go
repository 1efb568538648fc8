package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/link"
)

type grepArgs struct {
	Pattern string `json:"pattern,omitempty"`
	Path    string `json:"path,omitempty"`
	Glob    string `json:"glob,omitempty"`
}

func (s *Set) grep(ctx context.Context, call *agent.Call, args grepArgs) (agent.Result, error) {
	return s.file(ctx, call, link.FileRequest{
		Op: link.GrepFiles, Path: args.Path, Pattern: args.Pattern, Glob: args.Glob, MaxBytes: call.Room * bytesPerToken,
	})
}
