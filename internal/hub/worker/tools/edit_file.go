package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/link"
)

type editArgs struct {
	Path string `json:"path"`
	Old  string `json:"old_text" doc:"Exactly as in the file, without line numbers."`
	New  string `json:"new_text"`
	All  bool   `json:"replace_all,omitempty"`
}

func (s *Set) editFile(ctx context.Context, call *agent.Call, args editArgs) (agent.Result, error) {
	return s.file(ctx, call, link.FileRequest{Op: link.EditFile, Path: args.Path, Old: args.Old, New: args.New, All: args.All})
}
