package worker

import (
	"testing"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestWhatFollowsAStep(t *testing.T) {
	db := storetest.Open(t)
	job := func(tx *store.Tx, w record.Worker) error {
		_, _, err := jobs.Start(tx, jobs.Request{Caller: w.ID, Key: "k", ThreadID: w.ThreadID, Spec: link.JobSpec{Worker: w.ID, Command: "make"}})
		return err
	}
	approval := func(tx *store.Tx, w record.Worker) error {
		_, err := approvals.Request(tx, approvals.Ask{Worker: w.ID, Fingerprint: "push"})
		return err
	}
	remind, rest := agent.Next{GoOn: true, Reminder: reportReminder}, agent.Next{}
	for name, c := range map[string]struct {
		step    window.Step
		has     func(*store.Tx, record.Worker) error
		want    agent.Next
		blocked bool
	}{
		"a tool's result":                    {step: window.Step{Calls: []window.Call{{}}}, want: agent.Next{GoOn: true}},
		"silence":                            {want: remind},
		"silence beside a reminder's words":  {step: window.Step{Input: reportReminder}, want: remind},
		"silence after a reminder and Notes": {step: window.Step{Reminded: true, Input: reportReminder + "\n\nA Note."}, want: rest, blocked: true},
		"silence with a job":                 {step: window.Step{Reminded: true}, has: job, want: rest},
		"silence with an approval":           {step: window.Step{Reminded: true}, has: approval, want: rest},
		"words with nothing to wait for":     {step: window.Step{Answer: model.Message{Text: "Which?"}}, want: agent.Next{GoOn: true, Reminder: saidReminder + reportReminder}},
	} {
		origin := storetest.Append(t, db, record.Trigger{Kind: record.KindMessage})
		w := storetest.Must(t, db, func(tx *store.Tx) (record.Worker, error) {
			w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: "Work."})
			return w, err
		})
		if c.has != nil {
			storetest.Write(t, db, func(tx *store.Tx) error { return c.has(tx, w) })
		}
		a := agent.Agent{ID: w.ID, Role: mailbox.WorkerRole}
		storetest.Write(t, db, func(tx *store.Tx) error { return a.Advance(tx, "", 1, 0) })
		next := storetest.Must(t, db, func(tx *store.Tx) (agent.Next, error) { return new(Role).Conclude(tx, a, c.step) })
		if w, err := crew.Get(db.Read(t.Context()), w.ID); next != c.want || (w.State == record.WorkerBlocked) != c.blocked {
			t.Errorf("%s gives %+v, and the Worker is %s (%v)", name, next, w.State, err)
		}
	}
}
