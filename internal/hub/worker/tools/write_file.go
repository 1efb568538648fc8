package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/link"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (s *Set) writeFile(ctx context.Context, call *agent.Call, args writeArgs) (agent.Result, error) {
	return s.file(ctx, call, link.FileRequest{Op: link.WriteFile, Path: args.Path, Content: args.Content})
}
