package tools

import (
	"context"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

type saveArgs struct {
	ID   string `json:"id"`
	Path string `json:"path"`
}

func (s *Set) saveAttachment(ctx context.Context, call *agent.Call, args saveArgs) (agent.Result, error) {
	r := s.DB.Read(ctx)
	a, err := store.Visible(r, call.Agent.Viewer, record.AttachmentPrefix, strings.TrimSpace(args.ID), attach.Get)
	if err != nil {
		return agent.Result{}, err
	}
	data, err := attach.Data(r, a)
	if err != nil {
		return agent.Result{}, err
	}
	if a.Outside {
		// The mark comes first, since any job can read the file once it is there.
		if err := call.Write(ctx, func(tx *store.Tx) error { return agent.Expose(tx, call.Agent.ID, call.Step) }); err != nil {
			return agent.Result{}, err
		}
	}
	saved, err := s.askRunner(ctx, call, link.FileRequest{Op: link.WriteFile, Path: args.Path, Data: data})
	// The ID has this step forgotten with the attachment.
	return agent.Result{Text: saved.Text + " It is " + window.File(a)}, err
}
