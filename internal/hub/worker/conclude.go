package worker

import (
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const reportReminder = "You have no job under way, so no event will wake you. Go on with the task, or end it with `report`."

// Conclude goes on while the model is calling tools, and rests while its jobs
// run. A Worker that falls silent with nothing to wait for is reminded once.
func (ro *Role) Conclude(tx *store.Tx, a agent.Agent, step window.Step) (agent.Next, error) {
	if step.Has(window.End) {
		return agent.Next{}, nil
	}
	if len(step.Calls) > 0 && !step.Has(window.Rest) {
		return agent.Next{GoOn: true}, nil
	}
	if err := jobs.ResetPolls(tx, a.ID); err != nil {
		return agent.Next{}, err
	}
	if expecting, err := expectsNews(tx, a.ID); expecting || err != nil {
		return agent.Next{}, err
	}
	if !step.Reminded {
		return agent.Next{GoOn: true, Reminder: reportReminder}, nil
	}
	return agent.Next{}, endUnreported(tx, a.ID, record.WorkerBlocked,
		strings.TrimSpace("The Worker stopped without a report. Reply here to have it go on.\n\n"+step.Answer.Text))
}

// expectsNews reports whether anything is going to wake a Worker.
func expectsNews(r store.Reader, id string) (bool, error) {
	if expected, err := jobs.Expected(r, id); expected || err != nil {
		return expected, err
	}
	if awaited, err := approvals.Awaited(r, id); awaited || err != nil {
		return awaited, err
	}
	status, err := mailbox.StatusOf(r, id)
	return status.HasMail(), err
}

// GiveUp reports the Worker as failed.
func (ro *Role) GiveUp(tx *store.Tx, a agent.Agent, cause string) error {
	return endUnreported(tx, a.ID, record.WorkerFailed, "The Worker could not go on: "+cause)
}

func endUnreported(tx *store.Tx, id string, state record.WorkerState, text string) error {
	w, err := crew.Get(tx, id)
	if err != nil {
		return err
	}
	_, err = crew.Finish(tx, w, crew.Ending{State: state, Text: text, Cites: []string{w.Origin}})
	return err
}
