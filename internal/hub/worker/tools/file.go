package tools

import (
	"cmp"
	"context"
	"slices"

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
	return call.Answer(ctx, result.Text, func(tx *store.Tx) error { return jobs.ResetPolls(tx, s.Worker.ID) })
}

// askRunner makes a request about a file. A Worker shares its files with its
// running jobs, so outside content can pass either way before the hub and the
// runner have told each other of the mark.
func (s *Set) askRunner(ctx context.Context, call *agent.Call, req link.FileRequest) (link.FileResult, error) {
	req.Fence = call.Fence()
	live, err := jobs.LiveOf(s.DB.Read(ctx), s.Worker.ID)
	if err != nil {
		return link.FileResult{}, err
	}
	if len(live) > 0 && req.Op != link.ReadFile {
		if err := s.SendMark(ctx); err != nil {
			return link.FileResult{}, err
		}
	}
	result, err := workspace.Call(ctx, s.Workspace, func(runner link.Runner) (link.FileResult, error) { return runner.File(ctx, req) })
	// A refusal can quote the file too.
	if len(live) > 0 && !s.Worker.Outside && req.Op != link.WriteFile && (err == nil || record.Refused(err)) {
		err = cmp.Or(s.fetchMark(ctx, call, live), err)
	}
	return result, err
}

// fetchMark marks the Worker if one of these jobs has read outside content by
// now. One that is no longer listed had that stored with its end.
func (s *Set) fetchMark(ctx context.Context, call *agent.Call, live []record.Job) error {
	outside, err := workspace.Call(ctx, s.Workspace, func(runner link.Runner) (string, error) {
		state, err := runner.Watch(ctx, "")
		for _, job := range state.Jobs {
			switch {
			case !slices.ContainsFunc(live, func(own record.Job) bool { return own.ID == job.ID }):
			case job.Withheld:
				return "", link.ErrAway
			case job.Outside:
				return job.ID, nil
			}
		}
		return "", err
	})
	if err != nil || outside == "" {
		return err
	}
	return call.Write(ctx, func(tx *store.Tx) error { return jobs.NoteOutside(tx, outside, crew.Mark) })
}
