package tools

import (
	"context"
	"errors"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

// file runs any file tool whose result is the runner's.
func (s *Set) file(ctx context.Context, call *agent.Call, req link.FileRequest) (agent.Result, error) {
	result, err := s.askRunner(ctx, call, req)
	if err == nil {
		err = s.addGuides(ctx, call, result.Guides)
	}
	if err == nil && len(result.Data) > 0 {
		return s.showPicture(ctx, call, record.File{Name: req.Path, Data: result.Data})
	}
	if err != nil || req.Op == link.ReadFile {
		return agent.Result{Text: result.Text}, err
	}
	return call.Answer(ctx, result.Text, func(tx *store.Tx) error {
		return errors.Join(jobs.ResetPolls(tx, s.Worker.ID), crew.Touch(tx, s.Worker.ID, result.Changed))
	})
}

// askRunner makes a request about a file.
func (s *Set) askRunner(ctx context.Context, call *agent.Call, req link.FileRequest) (link.FileResult, error) {
	req.Fence = call.Fence()
	return workspace.Call(ctx, s.Workspace, func(runner link.Runner) (link.FileResult, error) { return runner.File(ctx, req) })
}
