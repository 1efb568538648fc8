package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
)

// stopJob waits for the end, or that would come as an event and cut the next command's wait short.
func (s *Set) stopJob(ctx context.Context, call *agent.Call, args jobArgs) (agent.Result, error) {
	return call.Await(ctx, func(tx *store.Tx, mail agent.Mail) (agent.Result, bool, error) {
		job, err := s.own(tx, args.JobID)
		if err != nil {
			return agent.Result{}, false, err
		}
		if err := jobs.Attach(tx, job); err != nil {
			return agent.Result{}, false, err
		}
		if job, _, err = jobs.Stop(tx, job.ID); err != nil {
			return agent.Result{}, false, err
		}
		turn, ready, err := s.settle(tx, mail)
		view := viewOf(job)
		if !job.Status.Ended() {
			view.Note = "The stop was requested. How the job really ended will come as an event."
		} else if !job.Stopping {
			view.Note = "It had ended already."
		}
		result := view.result()
		result.Turn = turn
		return result, ready, err
	})
}
