package console

import (
	"errors"
	"math"
	"slices"
	"strings"

	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// shortList bounds each list on Home.
	shortList  = 12
	chatLength = 30
)

// needs is what waits for a person.
type needs struct {
	Approvals []approvals.Approval
	// Workers are blocked or paused.
	Workers []task
	Alerts  []outbox.Alert
	Notes   []record.Note
	// Count includes those that the lists leave out.
	Count, Unlisted int
}

type home struct {
	Needs             needs
	Running, Finished []task
	// Jobs are running, and are no Worker's.
	Jobs                []record.Job
	Live, Ended, Failed int
	Today               spend.Row
	Paused, Capped      bool
	RunnerIsAway        bool
	Backlog             int
	Problem             string
	Chat                conversation
}

const proposedNotes = `FROM notes n WHERE n.state = 'proposed' AND NOT n.forgotten AND n.private_to IN ('', $1)`

func countNeeds(v *visit) (int, error) {
	pending, err := approvals.List(v.r, v.who, approvals.Pending, store.Span{})
	if err != nil {
		return 0, err
	}
	_, workers, err := crew.NeedPerson.First(v.r, v.viewer, 1)
	if err != nil {
		return 0, err
	}
	others, err := store.Value[int](v.r, `SELECT (SELECT COUNT(*) `+proposedNotes+`)
		+ (SELECT COUNT(*) FROM alerts a JOIN triggers t ON t.id = a.trigger_id WHERE NOT a.dismissed AND NOT t.forgotten)`, v.viewer)
	return len(pending.Items) + workers + others, err
}

func (n *needs) load(v *visit) error {
	pending, err := approvals.List(v.r, v.who, approvals.Pending, store.Span{Limit: shortList})
	if err != nil {
		return err
	}
	n.Approvals = pending.Items
	if n.Workers, _, err = firstTasks(v, crew.NeedPerson); err != nil {
		return err
	}
	if n.Alerts, err = outbox.Alerts(v.r, shortList); err != nil {
		return err
	}
	const oldest = `SELECT ` + store.NoteColumns + ` ` + proposedNotes + ` ORDER BY n.created LIMIT $2`
	if n.Notes, err = store.All(v.r, store.ScanNote, oldest, v.viewer, shortList); err != nil {
		return err
	}
	n.Count, err = countNeeds(v)
	n.Unlisted = n.Count - len(n.Approvals) - len(n.Workers) - len(n.Alerts) - len(n.Notes)
	return err
}

func homePage(v *visit) (view, error) {
	var h home
	err := errors.Join(h.Needs.load(v), h.loadWork(v), h.loadHealth(v), h.loadChat(v))
	return view{Template: "home", Title: "Home", Section: "home", Page: h}, err
}

func (h *home) loadWork(v *visit) (err error) {
	if h.Running, h.Live, err = firstTasks(v, crew.Working); err != nil {
		return err
	}
	if h.Finished, h.Ended, err = firstTasks(v, crew.EndedToday); err != nil {
		return err
	}
	if h.Jobs, err = jobs.Live(v.r, v.viewer); err != nil {
		return err
	}
	h.Jobs = slices.DeleteFunc(h.Jobs, func(job record.Job) bool { return job.WorkerID != "" })
	_, h.Failed, err = crew.FailedToday.First(v.r, v.viewer, 1)
	h.Live += len(h.Jobs)
	h.Jobs = h.Jobs[:min(len(h.Jobs), shortList)]
	return err
}

func (h *home) loadHealth(v *visit) error {
	today, err := spend.Report(v.r, 1)
	if err != nil {
		return err
	}
	h.Today = sum(today)
	if h.Paused, err = pause.InForce(v.r); err != nil {
		return err
	}
	if h.Capped, err = spend.HoldsAll(v.r); err != nil {
		return err
	}
	all, err := runners.List(v.r)
	if err != nil {
		return err
	}
	h.RunnerIsAway = len(all) == 0 || !all[0].Connected
	h.Backlog, h.Problem, err = mailbox.Backlog(v.r, mailbox.RouterID(""))
	if _, _, unset := v.console.API.Models(v.Context()); unset != nil {
		h.Problem = unset.Error()
	}
	return err
}

func (h *home) loadChat(v *visit) (err error) {
	if h.Chat.ThreadID, err = store.FindThread(v.r, store.ChatKey); err != nil {
		return err
	}
	return h.Chat.load(v, math.MaxInt64, chatLength)
}

// A task is a Worker in a list.
type task struct {
	record.Worker
	// Where is the title of its Thread.
	Where string
	// Latest is the start of its report, or what it is doing.
	Latest string
	Cost   float64
}

// firstTasks returns the first Workers of a group, and how many it has.
func firstTasks(v *visit, group crew.Group) (first []task, total int, err error) {
	ids, total, err := group.First(v.r, v.viewer, shortList)
	if err != nil {
		return nil, 0, err
	}
	first, err = loadAll(v.r, ids, taskOf)
	return first, total, err
}

func loadAll[T any](r store.Reader, ids []string, load func(store.Reader, string) (T, error)) (list []T, err error) {
	list = make([]T, len(ids))
	for i, id := range ids {
		if list[i], err = load(r, id); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func taskOf(r store.Reader, id string) (t task, err error) {
	if t.Worker, err = crew.Get(r, id); err != nil {
		return t, err
	}
	err = store.Scan(r, []any{&t.Where, &t.Latest, &t.Cost},
		`SELECT COALESCE((SELECT title FROM threads WHERE id = w.thread_id), ''),
			COALESCE((SELECT substr(text, 1, 600) FROM triggers WHERE id = w.report), ''),
			COALESCE((SELECT cost FROM spend_totals WHERE scope = w.id), 0) FROM workers w WHERE w.id = $1`, id)
	if t.Latest, _, _ = strings.Cut(t.Latest, "\n\n"); t.State == record.WorkerStopped {
		t.Latest = ""
	}
	if err != nil || !t.State.Live() {
		return t, err
	}
	running, err := jobs.LiveOf(r, id)
	if t.Latest = t.Problem; t.Latest == "" && len(running) > 0 {
		t.Latest = record.Line(running[0].Command, 60)
		if progress := running[0].Progress; progress != "" {
			t.Latest += " · " + progress
		}
	}
	return t, err
}

func approvalPage(v *visit, id string) (view, error) {
	approval, err := approvals.Show(v.r, v.who, id)
	return view{Template: "approval", Title: "Approval", Section: "home", Page: approval}, err
}
