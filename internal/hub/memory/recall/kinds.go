package recall

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A kind is what recall knows about one sort of record.
type kind struct {
	open    func(r store.Reader, id string) (document, error)
	summary func(r store.Reader, id string) (string, error)
	// first and last select the links that the record's own columns give.
	// They are listed before and after the stored ones.
	first, last []edge
}

// kindOf takes an ID that has passed [store.Check].
func kindOf(id string) kind {
	switch record.Prefix(id[:len(record.TriggerPrefix)]) {
	case record.TriggerPrefix:
		return kind{openTrigger, triggerSummary, triggerFirstEdges, triggerLastEdges}
	case record.ThreadPrefix:
		return kind{openThread, threadSummary, threadFirstEdges, nil}
	case record.WorkerPrefix:
		return kind{openWorker, workerSummary, workerFirstEdges, workerLastEdges}
	case record.JobPrefix:
		return kind{openJob, jobSummary, jobFirstEdges, nil}
	case record.NotePrefix:
		return kind{openNote, noteSummary, nil, nil}
	case record.StepPrefix:
		return kind{openStep, stepSummary, stepFirstEdges, nil}
	case record.AttachmentPrefix:
		return kind{openAttachment, attachmentSummary, attachmentFirstEdges, nil}
	case record.WatchPrefix:
		return kind{openWatch, watchSummary, watchEdges, nil}
	default:
		return kind{openCall, callSummary, callFirstEdges, nil}
	}
}

func openTrigger(r store.Reader, id string) (document, error) {
	t, err := store.Trigger(r, id)
	if err != nil {
		return document{}, err
	}
	text, err := store.Text(r, t)
	if err != nil {
		return document{}, err
	}
	hasSummary := strings.HasPrefix(record.Line(text, record.MaxSummary), t.Summary)
	if t.Kind != record.KindMessage && t.Source != outbox.Source && !hasSummary || text == "" {
		text = strings.TrimSpace(t.Summary + "\n" + text)
	}
	from, where := " from "+record.Line(t.Sender(), 40), ""
	if t.URL != "" {
		where = "\n" + record.Line(t.URL, 200)
	}
	if t.Outside {
		// A name and an address are the stranger's own words too.
		text, from, where = "From "+t.Author+where+"\n\n"+text, "", ""
	}
	heading := fmt.Sprintf("%s %s%s in %s, %s%s", t.ID, t.Kind, from, t.ThreadID, window.Clock(t.Time), where)
	c := content{text: text, failed: t.Kind == record.KindCIFailed}
	if t.Attached {
		body, err := store.Body(r, t)
		if err != nil {
			return document{}, err
		}
		c.log = section(string(body))
	}
	return document{heading: heading, outside: t.Outside || t.SecondHand}.withLog(c, t.BodySize, t.Shrunk)
}

func triggerSummary(r store.Reader, id string) (string, error) {
	t, err := store.Trigger(r, id)
	return strings.TrimPrefix(window.Line(t), id+" "), err
}

func threadSummary(r store.Reader, id string) (string, error) {
	t, err := store.Thread(r, id)
	return strings.TrimSuffix(strings.TrimPrefix(window.ThreadName(t), id+" ("), ")"), err
}

func openWorker(r store.Reader, id string) (document, error) {
	w, err := crew.Get(r, id)
	if err != nil {
		return document{}, err
	}
	commits, err := store.Column[string](r, `SELECT commit_sha FROM worker_commits WHERE worker_id = $1 ORDER BY seq`, id)
	heading := fmt.Sprintf("%s Worker, %s, started %s", w.ID, w.State, window.Clock(w.Created))
	if w.Outside {
		heading += "; it has read outside data"
	}
	text := "Task: " + w.Task
	if w.Problem != "" {
		text += "\nHeld up: " + w.Problem
	}
	if w.Branch != "" {
		text += "\nBranch: " + w.Branch
	} else if w.HasChanges {
		text += "\nIt has changes to apply, on no branch."
	}
	if len(commits) > 0 {
		text += "\nCommits: " + strings.Join(commits, " ")
	}
	// The reason for a pause may be the watchdog's, which has read the Worker's steps.
	outside := w.SecondHand || w.Outside && w.State == record.WorkerPaused
	return document{heading: heading, outside: outside, content: content{text: text}}, err
}

func workerSummary(r store.Reader, id string) (string, error) {
	w, err := crew.Get(r, id)
	return fmt.Sprintf("Worker, %s: %s", w.State, window.Task(w)), err
}

func openJob(r store.Reader, id string) (document, error) {
	job, err := jobs.Get(r, id)
	if err != nil {
		return document{}, err
	}
	c := content{text: "$ " + job.Command + "\n" + jobs.Line(job), excerpt: job.Excerpt, failed: job.Status == record.JobFailed}
	if job.Output > 0 {
		c.log = jobs.Log(r, job)
	}
	heading := fmt.Sprintf("%s job, %s, made %s", id, job.Status, window.Clock(job.Created))
	return document{heading: heading, outside: job.Outside}.withLog(c, job.Output, job.Shrunk)
}

func jobSummary(r store.Reader, id string) (string, error) {
	job, err := jobs.Get(r, id)
	if job.Outside {
		return fmt.Sprintf("job, %s, with outside data; recall it for its output", job.Status), err
	}
	return record.Line(fmt.Sprintf("job `%s`%s", record.Line(job.Command, 60), strings.TrimPrefix(jobs.Line(job), id)), record.MaxSummary), err
}

func openNote(r store.Reader, id string) (document, error) {
	note, err := store.Note(r, id)
	heading := fmt.Sprintf("%s %s, %s, by %s, %s", id, note.Kind(), noteState(note), cmp.Or(note.Person, note.Author), window.Clock(note.Updated))
	return document{heading: heading, outside: note.Outside, content: content{text: note.Text}}, err
}

func noteSummary(r store.Reader, id string) (string, error) {
	note, err := store.Note(r, id)
	if note.Outside || note.State == record.NoteProposed {
		return note.Kind() + ", " + noteState(note), err
	}
	return note.Kind() + ", " + noteState(note) + ": " + record.Line(note.Text, record.MaxSummary), err
}

func noteState(note record.Note) string {
	switch {
	case note.Ends != "":
		return string(note.State)
	case note.State == record.NoteActive && note.IsLesson():
		return "a hint and no instruction"
	case note.State == record.NoteActive:
		return "in force"
	}
	return string(note.State) + " and not in force"
}

func openStep(r store.Reader, id string) (document, error) {
	step, err := agent.Step(r, id)
	if err != nil {
		return document{}, err
	}
	var parts []string
	add := func(label, text string) {
		if text != "" {
			parts = append(parts, label+"\n"+text)
		}
	}
	add("Shown:", step.Input)
	add("Said:", step.Answer.Text)
	for _, call := range step.Calls {
		add("Called "+call.Request.Name+":", call.Request.Arguments)
		add(call.ID+" answered:", call.Result)
	}
	add("The conversation opened with:", step.Opening)
	summary, err := stepSummary(r, id)
	if err != nil {
		return document{}, err
	}
	outside, err := agent.Exposed(r, id)
	return document{heading: id + " " + summary, outside: outside, content: content{text: strings.Join(parts, "\n\n")}}, err
}

func stepSummary(r store.Reader, id string) (string, error) {
	return store.One(r, func(row store.Row) (string, error) {
		var seq int64
		var agentID string
		var made time.Time
		err := row.Scan(&seq, &agentID, store.Time(&made))
		return fmt.Sprintf("step %d of %s, %s", seq, agentID, window.Clock(made)), err
	}, `SELECT seq, agent_id, created FROM steps WHERE id = $1`, id)
}

// A Call is a tool call's name, its step, and its result before any cut.
type Call struct{ Name, Step, Result string }

// LoadCall takes an ID that has passed [store.Check].
func LoadCall(r store.Reader, id string) (c Call, err error) {
	err = store.Scan(r, []any{&c.Name, &c.Step, &c.Result},
		`SELECT name, step_id, CASE WHEN full_result = '' THEN result ELSE full_result END FROM calls WHERE id = $1`, id)
	return c, err
}

func openCall(r store.Reader, id string) (document, error) {
	call, err := LoadCall(r, id)
	if err != nil {
		return document{}, err
	}
	summary, err := callSummary(r, id)
	if err != nil {
		return document{}, err
	}
	outside, err := agent.Exposed(r, call.Step)
	return document{heading: id + " " + summary, outside: outside, content: content{text: call.Result}}, err
}

func callSummary(r store.Reader, id string) (string, error) {
	return store.Value[string](r, `SELECT 'call of ' || name || CASE WHEN NOT done THEN ', with no result yet'
		WHEN is_error THEN ', which failed' ELSE '' END FROM calls WHERE id = $1`, id)
}
