package tools

import (
	"context"
	"encoding/json"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

type jobArgs struct {
	JobID string `json:"job_id"`
}

type outputArgs struct {
	jobArgs
	Cursor string `json:"cursor,omitempty" doc:"To read the output: \"0\" for its start, then each next_cursor."`
}

// own returns one of the Worker's own jobs.
func (s *Set) own(r store.Reader, id string) (record.Job, error) {
	job, err := store.Visible(r, store.Viewer(s.Worker.PrivateTo), record.JobPrefix, id, jobs.Get)
	if err == nil && job.WorkerID != s.Worker.ID {
		err = record.Forbidden("%s is not your job; recall shows it", id)
	}
	return job, err
}

func (s *Set) look(ctx context.Context, call *agent.Call, args outputArgs, wantResult bool) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		job, err := s.own(tx, args.JobID)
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
		return view.polled(tx)
	})
}

// maxPolls is how often a Worker may look at an unfinished job, with no real work
// in between, before it is parked. Work starts the count afresh, or one that now
// and then reads its own server's log would be parked until that server ends.
const maxPolls = 3

// A jobView is a job as a tool answers it: one line of JSON, then any output as
// plain text, which a model reads better than an escaped string.
type jobView struct {
	JobID      string           `json:"job_id"`
	Status     record.JobStatus `json:"status"`
	Reason     record.JobReason `json:"reason,omitempty"`
	ExitCode   *int             `json:"exit_code,omitempty"`
	Summary    string           `json:"summary,omitempty"`
	Progress   string           `json:"progress,omitempty"`
	NextCursor string           `json:"next_cursor,omitempty"`
	HasMore    bool             `json:"has_more,omitempty"`
	Note       string           `json:"note,omitempty"`

	body string
}

func viewOf(job record.Job) jobView {
	view := jobView{JobID: job.ID, Status: job.Status, Reason: job.Reason, ExitCode: job.ExitCode, Summary: job.Summary}
	if !job.Status.Ended() {
		view.Progress = job.Progress
	}
	return view
}

// page adds as much output from a cursor on as fits in the result.
func (v *jobView) page(r store.Reader, job record.Job, cursor string, room int) error {
	const frame = 150
	tokens := max(room-frame, 50)
	for limit := tokens * 4; ; limit = limit * 2 / 3 {
		output, err := jobs.ReadOutput(r, job, cursor, limit)
		v.body, v.NextCursor, v.HasMore = jobs.Plain(output.Text), output.NextCursor, output.HasMore
		if err != nil || window.Tokens(v.body) <= tokens {
			return err
		}
	}
}

// polled answers a look at an unfinished job, and parks a Worker that keeps looking.
func (v jobView) polled(tx *store.Tx) (agent.Result, error) {
	polls, err := jobs.Polled(tx, v.JobID)
	if polls < maxPolls {
		v.Note = "It has not ended. Do not poll: its end will come as an event. Answer with no tool call to wait."
		return v.result(), err
	}
	v.Note = "It has not ended, and you keep polling. Wait: you are parked until the next event."
	parked := v.result()
	parked.Turn = window.Rest
	return parked, err
}

func (v jobView) result() agent.Result {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // Strings and numbers always encode.
	return agent.Result{Text: text.String() + v.body}
}
