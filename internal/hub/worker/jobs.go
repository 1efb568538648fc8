package worker

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

const dontWait = "It answers at once with a job_id and nothing of the output. Do not wait or poll for the result: the job's end comes to you as an event."

type startOptions struct {
	Key       string   `json:"idempotency_key" doc:"Any name, new for each fresh run. A repeated key gives the earlier job."`
	Timeout   string   `json:"timeout,omitempty" doc:"Such as 90s or 2h. The default is 30m."`
	DependsOn []string `json:"depends_on,omitempty" doc:"Jobs that must succeed first."`
}

type startArgs struct {
	Command string `json:"command"`
	startOptions
}

type namedArgs struct {
	Args []string `json:"args,omitempty" doc:"Passed to the command as arguments."`
	startOptions
}

type jobArgs struct {
	JobID string `json:"job_id"`
}

type outputArgs struct {
	jobArgs
	Cursor string `json:"cursor,omitempty" doc:"To read the output: \"0\" for its start, then each next_cursor."`
}

func (d *desk) jobTools(named []link.NamedJob) []agent.Tool {
	tools := []agent.Tool{
		agent.NewTool("shell", shellDescription, d.shell),
		agent.NewTool("start_job", "Start a shell command in the background. "+dontWait,
			func(ctx context.Context, call *agent.Call, args startArgs) (agent.Result, error) {
				return d.start(ctx, call, args.startOptions, link.JobSpec{Command: args.Command}, "")
			}),
	}
	for _, job := range named {
		description := strings.TrimSpace(fmt.Sprintf("%s Start `%s` in the background. %s", job.Description, job.Command, dontWait))
		tools = append(tools, agent.NewTool("start_"+job.Name, description,
			func(ctx context.Context, call *agent.Call, args namedArgs) (agent.Result, error) {
				label := job.Command
				for _, arg := range args.Args {
					label += " " + strconv.Quote(arg)
				}
				return d.start(ctx, call, args.startOptions, link.JobSpec{Name: job.Name, Args: args.Args, Timeout: job.Timeout}, label)
			}))
	}
	return append(tools,
		agent.NewTool("get_job_status", "See a job's status and progress, or its output so far. Never needed to learn of its end.", d.jobStatus),
		agent.NewTool("get_job_result", "Get an ended job's summary and the lines of its log that explain it.", d.jobResult),
		agent.NewTool("stop_job", "Ask for a job to be stopped. How it really ended comes as an event.", d.stopJob),
	)
}

func (d *desk) request(key string, spec link.JobSpec) jobs.Request {
	spec.Worker, spec.Workspace, spec.Credentials = d.worker.ID, d.checkout.Workspace, d.profile.Credentials
	return jobs.Request{
		Caller: d.worker.ID, Key: key, Viewer: store.Viewer(d.worker.PrivateTo), Spec: spec,
		Runner: d.worker.Runner, ThreadID: d.worker.ThreadID,
	}
}

func (d *desk) start(ctx context.Context, call *agent.Call, options startOptions, spec link.JobSpec, label string) (agent.Result, error) {
	timeout, err := jobs.ParseTimeout(options.Timeout)
	if err != nil {
		return agent.Result{}, err
	}
	spec.Timeout = cmp.Or(timeout, spec.Timeout)
	req := d.request(options.Key, spec)
	req.DependsOn, req.Label = options.DependsOn, label
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		job, repeat, err := jobs.Start(tx, req)
		view := viewOf(job)
		view.Progress, view.Note = "", "Its end will come as an event. Do other work, or answer with no tool call to wait."
		if repeat {
			view.Note = "This is the earlier job with this idempotency_key; nothing new was started. A fresh run needs a fresh key."
		}
		return view.result(), err
	})
}

// own returns one of the Worker's own jobs.
func (d *desk) own(r store.Reader, id string) (record.Job, error) {
	if err := store.CheckKind(r, store.Viewer(d.worker.PrivateTo), record.JobPrefix, id); err != nil {
		return record.Job{}, err
	}
	job, err := jobs.Get(r, id)
	if err == nil && job.WorkerID != d.worker.ID {
		err = record.Refuse(record.ErrForbidden, "%s is not your job; recall shows it", id)
	}
	return job, err
}

func (d *desk) jobStatus(ctx context.Context, call *agent.Call, args outputArgs) (agent.Result, error) {
	return d.look(ctx, call, args, false)
}

func (d *desk) jobResult(ctx context.Context, call *agent.Call, args outputArgs) (agent.Result, error) {
	return d.look(ctx, call, args, true)
}

func (d *desk) look(ctx context.Context, call *agent.Call, args outputArgs, wantResult bool) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		job, err := d.own(tx, args.JobID)
		if err != nil {
			return agent.Result{}, err
		}
		view := viewOf(job)
		if args.Cursor != "" {
			if err := view.page(tx, job, args.Cursor, call.Room); err != nil {
				return agent.Result{}, err
			}
		} else if wantResult {
			if view.body = job.Excerpt; job.Status.Ended() && job.Output > int64(len(job.Excerpt)) {
				view.Note = "An excerpt of " + window.Size(job.Output) + `; the cursor "0", or recall with grep, has it all.`
			}
		}
		if job.Status.Ended() || view.HasMore {
			return view.result(), nil
		}
		return view.polled(tx, d.worker.ID)
	})
}

func (d *desk) stopJob(ctx context.Context, call *agent.Call, args jobArgs) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		if _, err := d.own(tx, args.JobID); err != nil {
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
