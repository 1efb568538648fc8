package worker

import (
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/expect"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// What a Worker is told when it falls silent with nothing to wait for.
const (
	reportReminder = "You have nothing to wait for, so no event will wake you. Go on with the task, or end it with `report`."
	lullReminder   = "If more is asked of you, do it now and `report`. If not, `report` silent."
	saidReminder   = "Your words are in the Thread, so do not repeat them. "
)

// Conclude goes on while the model is calling tools. Words that end a turn are
// posted, and the Worker rests if its jobs run. If none does, it is reminded once,
// unless it has reported and has nothing to add.
func (ro *Role) Conclude(tx *store.Tx, a agent.Agent, step window.Step) (agent.Next, error) {
	if len(step.Calls) > 0 {
		return agent.Next{GoOn: !step.Has(window.End)}, nil
	}
	w, err := crew.Get(tx, a.ID)
	if err != nil {
		return agent.Next{}, err
	}
	lull, err := crew.LullOf(tx, w)
	if err != nil {
		return agent.Next{}, err
	}
	expecting, err := expectsNews(tx, a.ID, lull)
	switch {
	case err != nil:
		return agent.Next{}, err
	case expecting:
		_, err := crew.SayClosing(tx, a.ID, step.ID, step.Answer.Text)
		return agent.Next{}, err
	case step.Reminded && lull.OnlyTalk:
		return agent.Next{}, lull.End(tx, w)
	case step.Reminded:
		return agent.Next{}, endUnreported(tx, a.ID, record.WorkerBlocked,
			strings.TrimSpace("The Worker stopped without a report. Reply here to have it go on.\n\n"+step.Answer.Text))
	}
	next := agent.Next{GoOn: true, Reminder: reportReminder}
	if lull.State != "" {
		next.Reminder = lullReminder
	}
	switch said, err := crew.SayClosing(tx, a.ID, step.ID, step.Answer.Text); {
	case err != nil:
		return next, err
	case said:
		// They may be a promise, such as "I will add that", and not an answer.
		next.Reminder = saidReminder + next.Reminder
	case lull.OnlyTalk && lull.State == record.WorkerDone:
		return agent.Next{}, lull.End(tx, w)
	}
	return next, nil
}

// expectsNews reports whether anything is going to wake a Worker.
func expectsNews(r store.Reader, id string, lull crew.Lull) (bool, error) {
	if status, err := mailbox.StatusOf(r, id); status.HasMail() || err != nil {
		return err == nil, err
	}
	// A watch or an approval that it left behind when it was done is no reason to stay at work after some talk.
	if lull.State == record.WorkerDone && lull.OnlyTalk && lull.OnlyLooked {
		return false, nil
	}
	if expected, err := jobs.Expected(r, id); expected || err != nil {
		return expected, err
	}
	return expect.News(r, id)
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
