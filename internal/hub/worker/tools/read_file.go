package tools

import (
	"cmp"
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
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

// showPicture keeps the file as it is now, so that its ID shows the same picture after the file has changed.
func (s *Set) showPicture(ctx context.Context, call *agent.Call, file record.File) (agent.Result, error) {
	bundle := attach.Prepare(s.DB.Scrubber(), []record.File{file})
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		if err := attach.Add(tx, call.ID, bundle); err != nil {
			return agent.Result{}, err
		}
		stored, err := attach.Of(tx, call.ID)
		if err != nil || len(stored) == 0 {
			return agent.Result{}, cmp.Or(err, record.Forgotten(call.ID))
		}
		a := stored[0]
		return agent.Result{Text: window.File(a), IsError: a.Kind != record.PictureFile, Pictures: []string{a.ID}}, nil
	})
}
