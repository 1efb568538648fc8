package tools

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"earshot/internal/digest"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/attach"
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
	return call.Await(ctx, func(tx *store.Tx, mail agent.Mail) (agent.Result, bool, error) {
		job, err := s.own(tx, args.JobID)
		if err != nil {
			return agent.Result{}, false, err
		}
		view := viewOf(job)
		if args.Cursor != "" {
			err = view.page(tx, job, args.Cursor, call.Room)
		} else if wantResult || job.Service {
			err = view.addOutput(tx, job, call.Room)
		}
		if err != nil || job.Service {
			return view.result(), true, err
		}
		if polling, err := polls(tx, job, view); err != nil {
			return agent.Result{}, false, err
		} else if polling {
			return s.waitFor(tx, call, mail, job)
		}
		if !job.Status.Ended() && !view.HasMore {
			view.Note = "It has not ended. Do not poll: `wait` answers at its end."
		}
		return view.result(), true, nil
	})
}

// maxPolls is the look at an unfinished job, with no real work in between, that turns into a wait.
const maxPolls = 3

// polls reports whether a look is to wait, or has been waiting.
func polls(tx *store.Tx, job record.Job, view jobView) (bool, error) {
	if job.Awaited || job.Status.Ended() || view.HasMore {
		return job.Awaited, nil
	}
	count, err := jobs.Polled(tx, job.ID)
	return count >= maxPolls, err
}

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
	// Uncoloured explains a failed comparison whose two sides now look the same.
	Uncoloured bool   `json:"colour_codes_removed,omitempty"`
	Note       string `json:"note,omitempty"`

	body string
	// files lists its attachments, and fileIDs has their IDs.
	files   string
	fileIDs []string
}

func viewOf(job record.Job) jobView {
	view := jobView{JobID: job.ID, Status: job.Status, Reason: job.Reason, ExitCode: job.ExitCode, Summary: job.Summary}
	if !job.Status.Ended() {
		view.Progress = job.Progress
	}
	return view
}

// frame is the most tokens of a view without its output.
const frame = 150

// page adds as much output from a cursor on as fits in the result.
func (v *jobView) page(r store.Reader, job record.Job, cursor string, room int) error {
	tokens := max(room-frame, 50)
	for limit := tokens * 4; ; limit = limit * 2 / 3 {
		output, err := jobs.ReadOutput(r, job, cursor, limit)
		v.body, v.NextCursor, v.HasMore = jobs.Plain(output.Text), output.NextCursor, output.HasMore
		v.Uncoloured = strings.Contains(output.Text, "\x1b[")
		if err != nil || window.Tokens(v.body) <= tokens {
			return err
		}
	}
}

// addOutput adds all of a job's output if that fits. Otherwise it adds the latest
// of a job that runs, the digest's excerpt of a failure, and both ends of a success.
func (v *jobView) addOutput(r store.Reader, job record.Job, room int) error {
	if !job.Status.Ended() {
		return v.addLatest(r, job, room)
	}
	if err := v.addFiles(r, job, room/2); err != nil {
		return err
	}
	room -= window.Tokens(v.files)
	if err := v.page(r, job, "", room); err != nil {
		return err
	}
	if !v.HasMore {
		if v.NextCursor = ""; job.ExitCode != nil && *job.ExitCode >= 0 {
			v.Summary = ""
		}
		return nil
	}
	rest := " of " + window.Size(job.Output) + ". get_job_result with the cursor, or recall with grep, has the rest."
	if job.Status == record.JobFailed {
		v.body, v.NextCursor = window.Excerpt(job.Excerpt, job.ID, max(room-frame, room/2)), "0"
		v.Note = "These are the telling lines" + rest
		return nil
	}
	last, err := jobs.ReadOutput(r, job, latestCursor(job, room), latestBytes)
	if err != nil {
		return err
	}
	_, end, _ := strings.Cut(jobs.Plain(last.Text), "\n")
	end = window.Tail(end, room/4)
	// Nobody reads a test run that passed from its start, as one does a listing.
	if found, _ := digest.Read(strings.NewReader(last.Text), false); found.Tests && !jobs.Fetches(job) {
		v.body, v.NextCursor, v.Note = window.Tail(end, frame), "0", "This is the end"+rest
		return nil
	}
	err = v.page(r, job, "", room-window.Tokens(end)-10)
	v.body, v.Note = v.body+"\n[…]\n"+end, "This is the start and the end"+rest
	return err
}

func (v *jobView) addFiles(r store.Reader, job record.Job, room int) error {
	files, err := attach.Of(r, job.ID)
	v.files = window.Files(files, room)
	for _, a := range files {
		if strings.Contains(v.files, a.ID) {
			v.fileIDs = append(v.fileIDs, a.ID)
		}
	}
	return err
}

// latestBytes is the most that is shown of the end of a job's output.
const latestBytes = 1500

func latestCursor(job record.Job, room int) string {
	return strconv.FormatInt(max(job.Output-int64(min(latestBytes, room)), 0), 10)
}

func (v *jobView) addLatest(r store.Reader, job record.Job, room int) error {
	if v.Note = "It goes on in the background. `wait` answers at its end, which else comes as an event."; job.Service {
		v.Note = "It is a service, and nothing to wait for."
	}
	if job.Status != record.JobQueued {
		v.Progress = ""
	}
	cursor := latestCursor(job, room)
	if cursor != "0" {
		v.Note += " This is its latest output."
	}
	return v.page(r, job, cursor, room)
}

func (v jobView) result() agent.Result {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // Strings and numbers always encode.
	return agent.Result{Text: text.String() + v.body + v.files, Pictures: v.fileIDs}
}
