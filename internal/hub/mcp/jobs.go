package mcp

import (
	"cmp"
	"context"
	"crypto/rand"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/hub/access"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/mcptasks"
	"earshot/internal/record"
)

const (
	jobTask = "job"
	// outputPage keeps one answer from swamping the client's prompt.
	outputPage = 16 << 10
)

// jobKind offers jobs, as tools and as tasks.
type jobKind struct{ Options }

type startJobArgs struct {
	jobs.Order
	Keyed
}

type jobArgs struct {
	ID string `json:"job_id"`
}

type jobStatusArgs struct {
	ID string `json:"job_id"`
	Waiting
}

type jobResultArgs struct {
	ID     string `json:"job_id"`
	Cursor string `json:"cursor,omitempty" doc:"\"0\" for the output from its start, or an earlier answer's next_cursor."`
}

// A jobView is a job for a model to read.
type jobView struct {
	ID         string           `json:"job_id"`
	Status     record.JobStatus `json:"status"`
	Progress   string           `json:"progress,omitempty"`
	Stopping   bool             `json:"stop_requested,omitempty"`
	Summary    string           `json:"summary,omitempty"`
	ExitCode   *int             `json:"exit_code,omitempty"`
	Reason     record.JobReason `json:"reason,omitempty"`
	Excerpt    string           `json:"excerpt,omitempty"`
	Output     string           `json:"output,omitempty"`
	NextCursor string           `json:"next_cursor,omitempty"`
	HasMore    bool             `json:"has_more,omitempty"`
}

func viewOfJob(job record.Job) jobView {
	view := jobView{ID: job.ID, Status: job.Status, Summary: job.Summary, ExitCode: job.ExitCode, Reason: job.Reason}
	if !job.Status.Ended() {
		view.Progress, view.Stopping = job.Progress, job.Stopping
	}
	return view
}

func (k jobKind) addTools(s *Server) {
	read := needs(access.Jobs, access.Read)
	AddTool(s, Spec{Name: "start_job", Scopes: k.Scopes(),
		Description: "Run a shell command in Earshot's workspace as a background job, which outlives this connection. " +
			"If the answer is queued or running, follow it with get_job_status."}, k.start)
	AddTool(s, Spec{Name: "get_job_status", Scopes: read, ReadOnly: true,
		Description: "See whether a job is queued, running, done or failed, with its latest line or its summary."}, k.status)
	AddTool(s, Spec{Name: "get_job_result", Scopes: read, ReadOnly: true,
		Description: "Get a job's output, also while it runs. Of a long one that has ended, you get the telling lines first."}, k.result)
	AddTool(s, Spec{Name: "stop_job", Scopes: k.Scopes(), Description: "Ask for a job to be stopped."}, k.stop)
}

func visibleJob(ctx context.Context, r store.Reader, id string) (record.Job, error) {
	return store.Visible(r, viewer(ctx), record.JobPrefix, id, jobs.Get)
}

func (k jobKind) start(ctx context.Context, _ *sdk.CallToolRequest, args startJobArgs) (Outcome, error) {
	job, err := store.Write(ctx, k.DB, func(tx *store.Tx) (record.Job, error) {
		return jobs.StartFor(tx, access.From(ctx), cmp.Or(args.Key, rand.Text()), args.Order)
	})
	return Outcome{Result: structured(viewOfJob(job)), Began: &Work{Kind: jobTask, Subject: job.ID, Cause: job.ID}}, err
}

func (k jobKind) status(ctx context.Context, _ *sdk.CallToolRequest, args jobStatusArgs) (Outcome, error) {
	var job record.Job
	err := args.await(ctx, k.DB, func() (_ bool, err error) {
		job, err = visibleJob(ctx, k.DB.Read(ctx), args.ID)
		return job.Status.Ended(), err
	})
	return Outcome{Result: structured(viewOfJob(job))}, err
}

func (k jobKind) result(ctx context.Context, _ *sdk.CallToolRequest, args jobResultArgs) (Outcome, error) {
	job, err := visibleJob(ctx, k.DB.Read(ctx), args.ID)
	if err != nil {
		return Outcome{}, err
	}
	result, err := k.output(ctx, job, args.Cursor)
	return Outcome{Result: result}, err
}

func (k jobKind) output(ctx context.Context, job record.Job, cursor string) (*sdk.CallToolResult, error) {
	view := viewOfJob(job)
	if cursor == "" && job.Status.Ended() && job.Output > outputPage {
		view.Excerpt, view.NextCursor, view.HasMore = job.Excerpt, "0", true
		return structured(view), nil
	}
	page, err := jobs.ReadOutput(k.DB.Read(ctx), job, cursor, outputPage)
	if view.Output, view.HasMore = page.Text, page.HasMore; page.HasMore || !job.Status.Ended() {
		view.NextCursor = page.NextCursor
	}
	return structured(view), err
}

func (k jobKind) stop(ctx context.Context, _ *sdk.CallToolRequest, args jobArgs) (Outcome, error) {
	job, err := store.Write(ctx, k.DB, func(tx *store.Tx) (record.Job, error) {
		if job, err := visibleJob(ctx, tx, args.ID); err != nil {
			return job, err
		}
		job, _, err := jobs.Stop(tx, args.ID)
		return job, err
	})
	return Outcome{Result: structured(viewOfJob(job))}, err
}

func (jobKind) Scopes() []access.Scope { return needs(access.Jobs) }

func (k jobKind) Look(ctx context.Context, task Handle) (State, error) {
	job, err := visibleJob(ctx, k.DB.Read(ctx), task.Subject)
	if err != nil {
		return State{}, err
	}
	state := State{Status: mcptasks.Working, Updated: *cmp.Or(job.Ended, job.Started, &job.Created)}
	if state.Message = job.ID + " " + string(job.Status); job.Progress != "" {
		state.Message += ": " + job.Progress
	}
	if job.Reason == record.ReasonCancelled {
		state.Status = mcptasks.Cancelled
	} else if job.Status.Ended() {
		// The status "failed" is for errors of the protocol, not of the command.
		state.Result, err = k.output(ctx, job, "")
		state.Status, state.Result.IsError = mcptasks.Completed, job.Status == record.JobFailed
	}
	return state, err
}

// Answer is never called, as a job asks nothing.
func (jobKind) Answer(context.Context, Handle, string, mcptasks.Answer) error { return nil }

func (k jobKind) Cancel(ctx context.Context, task Handle) error {
	_, err := k.stop(ctx, nil, jobArgs{task.Subject})
	return err
}
