package tools

import (
	"context"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/expect"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxShown is how many jobs share the room of one result. Any more get a line each.
const maxShown = 8

type waitArgs struct {
	JobIDs []string `json:"job_ids,omitempty" doc:"The default is all."`
}

func (s *Set) wait(ctx context.Context, call *agent.Call, args waitArgs) (agent.Result, error) {
	if len(args.JobIDs) > jobs.MaxDependencies {
		return agent.Result{}, record.Invalid("name at most %d jobs, or none to wait for all", jobs.MaxDependencies)
	}
	return call.Await(ctx, func(tx *store.Tx, mail agent.Mail) (agent.Result, bool, error) {
		if err := s.sayBeforeWaiting(tx, call); err != nil {
			return agent.Result{}, false, err
		}
		awaited, err := s.named(tx, args.JobIDs)
		if err != nil {
			return agent.Result{}, false, err
		}
		if len(awaited) == 0 {
			return s.waitForNews(tx, call, mail)
		}
		return s.waitFor(tx, call, mail, awaited...)
	})
}

// sayBeforeWaiting posts words that answer something new, as they would be if no call followed them.
func (s *Set) sayBeforeWaiting(tx *store.Tx, call *agent.Call) error {
	step, err := agent.Step(tx, call.Step)
	if err != nil || len(step.Calls) > 1 || step.Input == "" {
		return err
	}
	_, err = crew.SayClosing(tx, s.Worker.ID, step.ID, step.Answer.Text)
	return err
}

// named returns some of the Worker's jobs or, for no IDs, all whose end it has yet to hear of.
func (s *Set) named(r store.Reader, ids []string) (named []record.Job, _ error) {
	if len(ids) == 0 {
		return jobs.Outstanding(r, s.Worker.ID)
	}
	for i, id := range ids {
		job, err := s.own(r, id)
		if err != nil {
			return nil, err
		}
		if slices.Index(ids, id) == i {
			named = append(named, job)
		}
	}
	return named, nil
}

// waitFor is ready when the jobs have ended, or when there is mail. It then shows each as it stands.
func (s *Set) waitFor(tx *store.Tx, call *agent.Call, mail agent.Mail, awaited ...record.Job) (agent.Result, bool, error) {
	if err := store.ForEach(awaited, func(job record.Job) error { return jobs.Attach(tx, job) }); err != nil {
		return agent.Result{}, false, err
	}
	turn, ready, err := s.settle(tx, mail)
	if !ready || err != nil {
		return agent.Result{}, false, err
	}
	// Failures come first, as they need the room most.
	slices.SortStableFunc(awaited, func(a, b record.Job) int { return rank(a) - rank(b) })
	var parts, pictures []string
	for i, job := range awaited {
		view := viewOf(job)
		if i < maxShown {
			if err := view.addOutput(tx, job, call.Room/min(len(awaited), maxShown)); err != nil {
				return agent.Result{}, false, err
			}
		}
		parts, pictures = append(parts, strings.TrimRight(view.result().Text, "\n")), append(pictures, view.fileIDs...)
	}
	return agent.Result{Text: strings.Join(parts, "\n\n"), Turn: turn, Pictures: pictures}, true, nil
}

// settle ends the wait for the awaited jobs, if they have ended or there is mail.
func (s *Set) settle(tx *store.Tx, mail agent.Mail) (turn window.Turn, ready bool, _ error) {
	waiting, asking, err := jobs.StillAwaited(tx, s.Worker.ID)
	if waiting || asking {
		turn = window.Interrupted
	}
	// The others may be queued behind a question, so there is nothing to wait for but leave to answer it.
	if asking {
		waiting, err = approvals.Awaited(tx, s.Worker.ID)
	}
	if err != nil {
		return turn, false, err
	}
	if waiting {
		if has, err := mail(); err != nil || !has {
			return turn, false, err
		}
	}
	return turn, true, jobs.DetachAll(tx, s.Worker.ID)
}

func rank(job record.Job) int {
	if job.Status == record.JobFailed {
		return 0
	}
	return 1
}

// waitForNews is for a Worker with no job to wait for, but maybe an approval, its parts or a watch.
func (s *Set) waitForNews(tx *store.Tx, call *agent.Call, mail agent.Mail) (agent.Result, bool, error) {
	if has, err := mail(); has || err != nil {
		return agent.Result{Text: "Something new has come; it is below.", Turn: window.Interrupted}, true, err
	}
	if awaited, err := expect.News(tx, s.Worker.ID); awaited || err != nil {
		return agent.Result{}, false, err
	}
	const nothing = "There is nothing to wait for. Go on with the task, or `report`; blocked waits for a person."
	latest, err := jobs.Latest(tx, s.Worker.ID)
	if latest.ID == "" || err != nil {
		return agent.Result{Text: nothing, IsError: true}, true, err
	}
	view := viewOf(latest)
	err = view.addOutput(tx, latest, call.Room)
	return agent.Result{Text: nothing + " Your latest job:\n" + view.result().Text, IsError: true, Pictures: view.fileIDs}, true, err
}
