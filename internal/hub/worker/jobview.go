package worker

import (
	"encoding/json"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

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
func (v jobView) polled(tx *store.Tx, workerID string) (agent.Result, error) {
	previous, err := store.Optional[string](tx, `SELECT c.name FROM steps s JOIN calls c ON c.step_id = s.id
		WHERE s.agent_id = $1 AND c.done ORDER BY s.seq DESC, c.seq DESC LIMIT 1`, workerID)
	if err == nil && (previous == "write_file" || previous == "edit_file") {
		err = jobs.ResetPolls(tx, workerID)
	}
	if err != nil {
		return agent.Result{}, err
	}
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
