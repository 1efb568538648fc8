package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Overview sets what needs a person, then what runs, then what it runs on.
func (s Style) Overview(o client.Overview) string {
	var parts []string
	section := func(color textAttr, title string, rows []string) {
		if len(rows) > 0 {
			parts = append(parts, s.paint(color, title)+"\n"+strings.Join(rows, "\n"))
		}
	}
	needs, work := s.needs(o), s.work(o.Status, time.Now())
	section(bold+";"+yellow, "Needs you", needs)
	section(bold, "Running", work)
	section(bold, "Watching", s.watches(o.Status))
	switch {
	case len(needs)+len(work) == 0:
		parts = append(parts, "Nothing is running, and nothing needs you.")
	case len(needs) == 0:
		parts = append(parts, "Nothing needs you.")
	case len(work) == 0:
		parts = append(parts, "Nothing is running.")
	}
	footer := "Earshot " + o.Version + "\nModels: " + Models(o.Status) + "\nStore: " + storeSize(o.Store)
	for _, runner := range o.Runners {
		state := map[bool]string{true: "connected", false: "away"}[runner.Connected]
		footer += "\nRunner " + runner.Name + ": " + state + ", sandbox " + runner.Sandbox
	}
	return strings.Join(append(parts, s.tinted(dim, footer, "", "")), "\n\n")
}

func storeSize(size store.Size) string {
	text := humanize.Bytes(uint64(size.Bytes))
	if size.Free > size.Bytes/10 {
		text += ", of which " + humanize.Bytes(uint64(size.Free)) + " is free for new records"
	}
	return text
}

// Models names the models in force.
func Models(status api.Status) string {
	if status.RouterModel == "" {
		return "none yet"
	}
	return status.RouterModel + " routes, " + status.WorkerModel + " works"
}

func (s Style) needs(o client.Overview) (rows []string) {
	add := func(text, remedy string) {
		rows = append(rows, s.wrap(record.Line(text, 600), indent+"- ", indent+"  ")...)
		if remedy != "" {
			rows = append(rows, indent+"  "+s.paint(dim, record.Line(remedy, 200)))
		}
	}
	if o.Paused {
		add("Earshot is paused.", "earshot resume")
	} else if o.Problem != "" {
		add("The Router is held up: "+o.Problem, "")
	}
	for _, approval := range o.Approvals {
		rows = append(rows, s.tinted(yellow, "Approve? "+approval.Summary, indent+"- ", indent+"  "),
			indent+"  "+s.paint(dim, fmt.Sprintf("earshot approve %[1]s, or earshot deny %[1]s", record.Line(approval.ID, 40))))
	}
	for _, w := range o.Blocked {
		add(w.ID+" is blocked: "+record.Line(w.Task, 120), fmt.Sprintf("earshot chat --thread %s, or earshot stop %s", w.ThreadID, w.ID))
	}
	for _, w := range o.Workers {
		if w.State == record.WorkerPaused {
			add(w.ID+" is paused: "+cmp.Or(w.Problem, w.Task), "earshot resume "+w.ID)
		}
	}
	for _, alert := range o.Alerts {
		add(cmp.Or(alert.Text, alert.Summary), "earshot status --dismiss "+alert.ID)
	}
	for _, runner := range o.Runners {
		if runner.Connected && runner.Sandbox == "none" {
			add("No sandbox works on runner "+runner.Name+", so it refuses jobs.", "earshot doctor")
		}
	}
	if !slices.ContainsFunc(o.Runners, func(r runners.Runner) bool { return r.Connected }) {
		add("No runner is connected, so Workers and jobs wait.", "earshot runner --hub URL")
	}
	return rows
}

// work is a row for each Worker with its jobs below it, then the other jobs.
func (s Style) work(status api.Status, now time.Time) (rows []string) {
	listed := map[string]bool{}
	for _, w := range slices.Backward(status.Workers) {
		listed[w.ID] = true
		about := record.Line(w.Task, 160)
		if w.Problem != "" {
			about = s.paint(yellow, record.Line(w.Problem, 300))
		}
		if w.Parent != "" {
			about = s.paint(dim, "part of "+record.Line(w.Parent, 40)+": ") + about
		}
		state := s.paint(dim, record.Line(string(w.State), 20)+" "+age(w.Created, now))
		rows = append(rows, s.cut(indent+s.paint(green, record.Line(w.ID, 40))+" "+state+" "+about))
		if next := slices.IndexFunc(w.Plan, func(step record.PlanStep) bool { return !step.Done }); next >= 0 {
			step := fmt.Sprintf("step %d of %d: %s", next+1, len(w.Plan), record.Line(w.Plan[next].Text, 160))
			rows = append(rows, s.cut(indent+"  "+s.paint(dim, step)))
		}
		for _, job := range status.Jobs {
			if job.WorkerID == w.ID {
				rows = append(rows, s.job(job, indent+"  ", now)...)
			}
		}
	}
	for _, job := range status.Jobs {
		if !listed[job.WorkerID] {
			rows = append(rows, s.job(job, indent, now)...)
		}
	}
	if status.Waiting > 0 {
		rows = append(rows, s.cut(indent+s.paint(dim, "The Router has "+Count(status.Waiting, "message")+" to answer…")))
	}
	return rows
}

func (s Style) watches(status api.Status) (rows []string) {
	for _, w := range status.Watches {
		rows = append(rows, s.cut(indent+s.paint(cyan, record.Line(w.ID, 40))+" "+record.Line(w.Awaits()+", then "+w.Does(), 200)))
	}
	return rows
}

func (s Style) job(job record.Job, margin string, now time.Time) []string {
	state, since := record.Line(string(job.Status), 20), job.Created
	if job.Stopping {
		state = "stopping"
	}
	if job.Started != nil {
		since = *job.Started
	}
	state = s.paint(dim, state+" "+age(since, now))
	rows := []string{s.cut(margin + s.paint(cyan, record.Line(job.ID, 40)) + " " + state + " " + record.Line(job.Command, 160))}
	if job.Progress != "" {
		rows = append(rows, s.cut(margin+"  "+s.paint(dim, record.Line(job.Progress, 160))))
	}
	return rows
}

func age(since, now time.Time) string {
	passed := max(now.Sub(since), 0)
	if passed >= time.Hour {
		return strings.TrimSuffix(passed.Truncate(time.Minute).String(), "0s")
	}
	return passed.Truncate(time.Second).String()
}

// A panel is what shows live between the history and the input.
type panel struct {
	api.Status
	approvals []client.Approval
	offline   bool
	unsent    int
}

// rows sets the panel in at most so many rows, what needs a person first. It also
// returns the approvals, if all of them can be read in full.
func (b panel) rows(s Style, limit int, now time.Time) (rows, approvals []string) {
	warn := func(text string) { rows = append(rows, s.cut(indent+s.paint(yellow, record.Line(text, 300)))) }
	if b.offline {
		if warn("The hub is away; reconnecting…"); b.unsent > 0 {
			warn(Count(b.unsent, "message") + " will be sent when it is back.")
		}
		return rows, nil
	}
	if b.Paused {
		warn("Earshot is paused; `earshot resume` ends that.")
	} else if b.Problem != "" {
		warn("Held up (see /status): " + b.Problem)
	}
	for _, approval := range b.approvals {
		question := s.tinted(yellow, "/approve or /deny "+approval.ID+": "+approval.Summary, indent, indent+"  ")
		rows, approvals = append(rows, strings.Split(ansi.Hardwrap(question, s.Width-1, true), "\n")...), append(approvals, approval.ID)
	}
	if len(rows) >= limit {
		approvals = nil
	}
	if rows = append(rows, s.work(b.Status, now)...); len(rows) > limit {
		rows = append(rows[:limit-1], s.cut(indent+s.paint(dim, "… /status shows the rest")))
	}
	return rows, approvals
}

// moving reports whether the panel changes with no event, by progress or the clock.
func (b panel) moving() bool { return len(b.Workers)+len(b.Jobs)+b.Waiting > 0 || b.Problem != "" }
