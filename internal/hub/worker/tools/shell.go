package tools

import (
	"context"
	"errors"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// linger is how long a call keeps its slot for a command that it has just started.
// Most end by then, and are answered whole even if there is mail.
const linger = 250 * time.Millisecond

type shellArgs struct {
	Command string `json:"command"`
	Timeout string `json:"timeout,omitempty" doc:"Such as 90s or 2h. The default is 30m."`
}

func (s *Set) shell(ctx context.Context, call *agent.Call, args shellArgs) (agent.Result, error) {
	timeout, err := jobs.ParseTimeout(args.Timeout)
	if err != nil {
		return agent.Result{}, err
	}
	return s.quick(ctx, call, link.JobSpec{Command: args.Command, Timeout: timeout})
}

// quick runs a job outside the queue, and waits for it.
func (s *Set) quick(ctx context.Context, call *agent.Call, spec link.JobSpec) (agent.Result, error) {
	var job record.Job
	var fresh bool
	err := call.Write(ctx, func(tx *store.Tx) (err error) {
		job, fresh, err = s.startQuick(tx, call, spec)
		return err
	})
	if err != nil {
		return agent.Result{}, err
	}
	if fresh {
		patience, cancel := context.WithTimeout(ctx, linger)
		defer cancel()
		// However this ends, the job is read afresh below.
		_, _ = jobs.Await(patience, s.DB, job.ID)
	}
	return call.Await(ctx, func(tx *store.Tx, mail agent.Mail) (agent.Result, bool, error) {
		job, err := jobs.Get(tx, job.ID)
		if err != nil {
			return agent.Result{}, false, err
		}
		result, ready, err := s.waitFor(tx, call, mail, job)
		if err != nil || fresh || !job.Status.Ended() {
			return result, ready, err
		}
		own, err := jobs.Find(tx, s.Worker.ID, call.ID)
		if own.ID == "" {
			result.Text += "\n[This is the run that began before this call. Run it again only if you have changed something since.]"
		}
		return result, ready, err
	})
}

// startQuick starts a command, unless this call has, or the same one still runs.
func (s *Set) startQuick(tx *store.Tx, call *agent.Call, spec link.JobSpec) (job record.Job, fresh bool, err error) {
	if job, err = jobs.OfCall(tx, s.Worker.ID, call.ID); job.ID != "" || err != nil {
		return job, false, err
	}
	req := s.Job(call.ID, spec)
	req.Quick, req.Awaited = true, true
	if job, err = jobs.Underway(tx, req); err != nil {
		return job, false, err
	} else if job.ID != "" {
		return job, false, errors.Join(jobs.Join(tx, job.ID, call.ID), s.sayBeforeWaiting(tx, call))
	}
	if job, _, err = jobs.Start(tx, req); err != nil {
		return job, false, err
	}
	return job, true, jobs.ResetPolls(tx, s.Worker.ID)
}
