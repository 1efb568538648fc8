package router

import (
	"fmt"
	"slices"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
	"earshot/internal/record"
)

// Lengths of the lists in an opening.
const (
	liveWorkers    = 40
	waitingWorkers = 10
	endedWorkers   = 5
	openPulls      = 15
	recentThreads  = 20
	// The recent Threads are chosen from this many, by their last few Triggers.
	candidateThreads, lastFew = 200, 20
)

// Opening renders the open work and an index of Threads.
func (ro *Role) Opening(r store.Reader, a agent.Agent) ([]window.Section, error) {
	undecided, err := mailbox.Undecided(r, a.ID)
	if err != nil {
		return nil, err
	}
	workers, err := workerSections(r, a.Viewer)
	if err != nil {
		return nil, err
	}
	known, err := runners.List(r)
	if err != nil {
		return nil, err
	}
	watches, err := watch.Section(r, a.Viewer, "")
	if err != nil {
		return nil, err
	}
	threads, err := threadSections(r, a.Viewer)
	owed := window.Section{Title: "Still waiting for your decision", Weight: 4, Lines: lines(undecided, func(e mailbox.Entry) string {
		return window.Line(e.Trigger) + " (in " + e.ThreadID + ")"
	})}
	machines := window.Section{Title: "Runners, as of now", Lines: lines(known, runnerLine)}
	return slices.Concat([]window.Section{owed}, workers, []window.Section{watches, machines}, threads), err
}

func workerSections(r store.Reader, viewer store.Viewer) ([]window.Section, error) {
	live, err := crew.LiveForPeople(r, viewer, liveWorkers+1)
	if err != nil {
		return nil, err
	}
	blocked, err := crew.Blocked(r, viewer, waitingWorkers+1)
	if err != nil {
		return nil, err
	}
	waiting := lines(blocked, workerLine)
	for i, w := range blocked {
		question, err := crew.ReportOf(r, w.ID)
		if err != nil {
			return nil, err
		}
		waiting[i] += fmt.Sprintf(" (%s %s)", question.ID, record.Line(question.Summary, 140))
	}
	ended, err := crew.Ended(r, viewer, endedWorkers)
	const more = "and more: `list` workers with state open"
	return []window.Section{
		{Title: "Workers at work", Weight: 2, Lines: orMore(lines(live, workerLine), liveWorkers, more), More: more},
		{Title: "Workers waiting for a person's answer", Weight: 2, Lines: orMore(waiting, waitingWorkers, more), More: more},
		{Title: "Workers that ended lately", Lines: lines(ended, workerLine)},
	}, err
}

// threadSections lists open pull requests apart, and then puts Threads that woke an agent before
// those that did not, so that commits, passed checks and chatter crowd out neither.
func threadSections(r store.Reader, viewer store.Viewer) ([]window.Section, error) {
	const shown = ` AND NOT h.forgotten AND NOT h.outside`
	pulls, err := store.All(r, store.ScanThread, `SELECT `+store.ThreadColumns+` FROM threads h
		WHERE h.base <> '' AND NOT h.closed AND h.private_to || '' IN ('', $1)`+shown+` ORDER BY h.updated DESC LIMIT $2`, viewer, openPulls+1)
	if err != nil {
		return nil, err
	}
	var recent []record.Thread
	for _, privateTo := range slices.Compact([]store.Viewer{viewer, ""}) {
		some, err := store.All(r, store.ScanThread, `SELECT `+store.ThreadColumns+`
			FROM (SELECT * FROM threads h WHERE h.private_to = $1`+shown+` ORDER BY h.updated DESC LIMIT $3) h
			WHERE h.base = '' OR h.closed
			ORDER BY EXISTS (SELECT 1 FROM triggers t WHERE t.thread_id = h.id AND t.seq > h.last_seq - $4 AND t.gate = 'wake') DESC,
				h.updated DESC LIMIT $2`, privateTo, recentThreads, candidateThreads, lastFew)
		if err != nil {
			return nil, err
		}
		recent = append(recent, some...)
	}
	const more = "and more: `list` threads with state open"
	return []window.Section{
		{Title: "Open pull requests that you have heard of", Weight: 2, More: more, Lines: orMore(lines(pulls, threadLine), openPulls, more)},
		{Title: "Recent Threads", More: "and older ones: `list` threads", Lines: lines(recent, threadLine)},
	}, nil
}

// orMore ends a list that is over its length with the way to the rest, so that it is not taken for all there is.
func orMore(lines []string, length int, more string) []string {
	if len(lines) > length {
		return append(lines[:length], more)
	}
	return lines
}

func threadLine(t record.Thread) string {
	name := window.ThreadName(t)
	if t.Base != "" {
		name += " in " + t.Repo
	}
	return name + ", " + t.Updated.Format("Mon Jan 2")
}

func runnerLine(r runners.Runner) string {
	if r.Connected {
		return r.Name + " is connected"
	}
	return r.Name + " is away"
}

func workerLine(w record.Worker) string {
	return fmt.Sprintf("%s %s, for %s: %s", w.ID, w.State, w.ThreadID, window.Task(w))
}

func lines[T any](items []T, line func(T) string) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = line(item)
	}
	return out
}
