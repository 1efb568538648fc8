package worker

import (
	"context"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// shellPatience is how long a command may keep a Worker from its mailbox.
const shellPatience = 2 * time.Second

const (
	goesOn           = "One that takes over 2 s goes on in the background as a job: do not wait or poll for it, as its end comes to you as an event."
	shellDescription = "Run a quick shell command and get its output. " + goesOn
)

type shellArgs struct {
	Command string `json:"command"`
}

func (d *desk) shell(ctx context.Context, call *agent.Call, args shellArgs) (agent.Result, error) {
	return d.quick(ctx, call, link.JobSpec{Command: args.Command})
}

// quick runs a job outside the queue, and gives its output if it ends soon.
func (d *desk) quick(ctx context.Context, call *agent.Call, spec link.JobSpec) (agent.Result, error) {
	var job record.Job
	var again bool
	err := call.Write(ctx, func(tx *store.Tx) (err error) {
		job, again, err = d.startQuick(tx, call.ID, spec)
		return err
	})
	if err != nil {
		return agent.Result{}, err
	}
	if !again {
		patience, cancel := context.WithTimeout(ctx, shellPatience)
		defer cancel()
		// However the wait ends, the job is read afresh below.
		_, _ = jobs.Await(patience, d.DB, job.ID)
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		job, err := jobs.Detach(tx, job.ID)
		if err != nil {
			return agent.Result{}, err
		}
		view, err := shellView(tx, job, call.Room)
		if err == nil && again && !job.Status.Ended() {
			return view.polled(tx, d.worker.ID)
		}
		return view.result(), err
	})
}

// startQuick starts a command, unless this call or an unfinished earlier one has.
func (d *desk) startQuick(tx *store.Tx, callID string, spec link.JobSpec) (job record.Job, again bool, err error) {
	if job, err = jobs.Find(tx, d.worker.ID, callID); job.ID != "" || err != nil {
		return job, false, err
	}
	req := d.request(callID, spec)
	req.Quick, req.Awaited = true, true
	if job, err = jobs.Running(tx, req); job.ID != "" || err != nil {
		return job, true, err
	}
	if job, _, err = jobs.Start(tx, req); err == nil && !strings.HasPrefix(strings.TrimSpace(spec.Command), "sleep ") {
		err = jobs.ResetPolls(tx, d.worker.ID)
	}
	return job, false, err
}

// shellView shows all the output if it fits. Of a long failure, the digest says
// more than its first page would.
func shellView(r store.Reader, job record.Job, room int) (jobView, error) {
	view := viewOf(job)
	view.Progress = ""
	if err := view.page(r, job, "", room); err != nil {
		return view, err
	}
	switch {
	case !job.Status.Ended():
		if job.Status == record.JobQueued {
			view.Progress = job.Progress
		}
		view.Note = "It goes on in the background, and its end will come as an event. Do not poll."
	case !view.HasMore:
		if view.NextCursor = ""; job.ExitCode != nil && *job.ExitCode >= 0 {
			view.Summary = ""
		}
	case job.Status == record.JobFailed:
		view.body, view.NextCursor = job.Excerpt, "0"
		view.Note = "These are the telling lines of " + window.Size(job.Output) + ". get_job_result with a cursor, or recall with grep, has the rest."
	default:
		view.Note = "This is the start of " + window.Size(job.Output) + ". get_job_result with the cursor, or recall with grep, has the rest."
	}
	return view, nil
}
