package tools

import (
	"cmp"
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/link"
)

type startOptions struct {
	Key       string   `json:"idempotency_key" doc:"Any name, new for each fresh run. A repeated key gives the earlier job."`
	Timeout   string   `json:"timeout,omitempty" doc:"Such as 90s or 2h. The default is 30m."`
	DependsOn []string `json:"depends_on,omitempty" doc:"Jobs that must succeed first."`
	Service   bool     `json:"service,omitempty" doc:"For a server: no deadline, and nothing to wait for."`
}

type startArgs struct {
	Command string `json:"command"`
	startOptions
}

func (s *Set) startJob(ctx context.Context, call *agent.Call, args startArgs) (agent.Result, error) {
	return s.start(ctx, call, args.startOptions, link.JobSpec{Command: args.Command}, "")
}

func (s *Set) start(ctx context.Context, call *agent.Call, options startOptions, spec link.JobSpec, label string) (agent.Result, error) {
	timeout, err := jobs.ParseTimeout(options.Timeout)
	if err != nil {
		return agent.Result{}, err
	}
	spec.Timeout = cmp.Or(timeout, spec.Timeout)
	req := s.Job(options.Key, spec)
	req.DependsOn, req.Service, req.Label = options.DependsOn, options.Service, label
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		job, repeat, err := jobs.Start(tx, req)
		view := viewOf(job)
		view.Progress, view.Note = "", "Do other work, or `wait` for it."
		if job.Service {
			view.Note = "It may take a moment to listen. get_job_result shows its output, and you are told if it ends."
		}
		if repeat {
			view.Note = "This is the earlier job with this idempotency_key; nothing new was started. A fresh run needs a fresh key."
		}
		return view.result(), err
	})
}
