package mcp

import (
	"context"
	"encoding/json"
	"strings"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
	"earshot/internal/mcptasks"
	"earshot/internal/record"
)

const (
	answerSchema = `{"type":"object","properties":{"answer":{"type":"string","title":"Answer"}},"required":["answer"]}`
	noAnswer     = "I have no answer to your question. Go on as best you can without one, or report that you cannot."
)

func (workerKind) Scopes() []access.Scope { return needs(access.Send) }

func (k workerKind) Look(ctx context.Context, task Handle) (State, error) {
	r := k.DB.Read(ctx)
	w, err := visibleWorker(ctx, r, task.Subject)
	if err != nil {
		return State{}, err
	}
	if task.Ending != "" {
		if w, err = asItEnded(ctx, r, w, task.Ending); err != nil {
			return State{}, err
		}
	}
	state := State{Status: mcptasks.Working, Message: w.ID + " " + string(w.State), Updated: w.Updated}
	switch {
	case w.State.Live():
		if w.Problem != "" {
			state.Message += ": " + w.Problem
		}
	case w.State == record.WorkerStopped:
		state.Status = mcptasks.Cancelled
	case w.State == record.WorkerBlocked && w.Report != nil && task.Forms:
		state.Status = mcptasks.InputRequired
		state.Questions = map[string]mcptasks.InputRequest{w.Report.ID: {
			Method: mcptasks.Elicit, Params: mcptasks.Question{Mode: "form", Message: w.Report.Text, Schema: json.RawMessage(answerSchema)},
		}}
	default:
		// A client that cannot be asked gets a question as the result, for its model to answer.
		result := structured(viewOfWorker(w))
		result.IsError = w.State == record.WorkerFailed
		state.Status, state.Result = mcptasks.Completed, result
		if w.Report != nil {
			state.Ending = string(w.State) + " " + w.Report.ID
		}
	}
	return state, nil
}

// asItEnded turns a Worker back to one of its reports, whatever it has done since.
func asItEnded(ctx context.Context, r store.Reader, w record.Worker, ending string) (record.Worker, error) {
	state, reportID, _ := strings.Cut(ending, " ")
	if err := store.Check(r, viewer(ctx), reportID); err != nil {
		return w, err
	}
	report, err := store.Trigger(r, reportID)
	if err != nil {
		return w, err
	}
	w.State, w.Updated, w.Problem, w.Report = record.WorkerState(state), report.Time, "", &record.Report{ID: reportID}
	if w.Report.Text, err = store.Text(r, report); err != nil {
		return w, err
	}
	w.Report.Cites, err = store.Linked(r, reportID, store.Cites)
	return w, err
}

// Answer is keyed by the question, so an answer that comes twice counts once.
func (k workerKind) Answer(ctx context.Context, task Handle, question string, answer mcptasks.Answer) error {
	text, _ := answer.Content["answer"].(string)
	if answer.Action == "decline" || answer.Action == "cancel" {
		text = noAnswer
	} else if answer.Action != "accept" || strings.TrimSpace(text) == "" {
		return record.Invalid(`answer with {"action": "accept", "content": {"answer": TEXT}}, or with {"action": "decline"}`)
	}
	_, err := k.message(ctx, nil, messageArgs{ID: task.Subject, Text: text, Keyed: Keyed{"answer to " + question}})
	return err
}

func (k workerKind) Cancel(ctx context.Context, task Handle) error {
	_, err := k.stop(ctx, nil, workerArgs{task.Subject})
	return err
}
