package tools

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

type shellArgs struct {
	Command string `json:"command"`
}

func (s *Set) shell(ctx context.Context, call *agent.Call, args shellArgs) (agent.Result, error) {
	return s.quick(ctx, call, link.JobSpec{Command: args.Command})
}

// quick runs a job outside the queue, and gives its output if it ends soon.
func (s *Set) quick(ctx context.Context, call *agent.Call, spec link.JobSpec) (agent.Result, error) {
	var job record.Job
	var again bool
	err := call.Write(ctx, func(tx *store.Tx) (err error) {
		job, again, err = s.startQuick(tx, call.ID, spec)
		return err
	})
	if err != nil {
		return agent.Result{}, err
	}
	if !again {
		patience, cancel := context.WithTimeout(ctx, shellPatience)
		defer cancel()
		// However the wait ends, the job is read afresh below.
		_, _ = jobs.Await(patience, s.DB, job.ID)
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		job, err := jobs.Detach(tx, job.ID)
		if err != nil {
			return agent.Result{}, err
		}
		view, err := shellView(tx, job, call.Room)
		if err != nil || !again || job.Status.Ended() {
			return view.result(), err
		}
		return view.polled(tx)
	})
}

// startQuick starts a command, unless this call or an unfinished earlier one has.
func (s *Set) startQuick(tx *store.Tx, callID string, spec link.JobSpec) (job record.Job, again bool, err error) {
	if job, err = jobs.Find(tx, s.Worker.ID, callID); job.ID != "" || err != nil {
		return job, false, err
	}
	req := s.Job(callID, spec)
	req.Quick, req.Awaited = true, true
	if job, err = jobs.Underway(tx, req); job.ID != "" || err != nil {
		return job, true, err
	}
	if job, _, err = jobs.Start(tx, req); err != nil || strings.HasPrefix(strings.TrimSpace(spec.Command), "sleep ") {
		return job, false, err
	}
	return job, false, jobs.ResetPolls(tx, s.Worker.ID)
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
		view.Note = "These are the telling lines of " + window.Size(job.Output) +
			". get_job_result with a cursor, or recall with grep, has the rest."
	default:
		view.Note = "This is the start of " + window.Size(job.Output) + ". get_job_result with the cursor, or recall with grep, has the rest."
	}
	return view, nil
}
