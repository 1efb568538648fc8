package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
)

func (s *Set) stopJob(ctx context.Context, call *agent.Call, args jobArgs) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		if _, err := s.own(tx, args.JobID); err != nil {
			return agent.Result{}, err
		}
		job, asked, err := jobs.Stop(tx, args.JobID)
		view := viewOf(job)
		switch {
		case asked:
			view.Note = "The stop was requested. How the job really ended will come as an event."
		case job.Status.Ended():
			view.Note = "It had ended already."
		default:
			view.Note = "A stop was requested before, and is under way."
		}
		return view.result(), err
	})
}
