// Package router is the agent that decides who handles what. It is a prompt and
// one tool, route; package agent runs it.
package router

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed prompt.md
var prompt string

// A Role is the Router's [agent.Role].
type Role struct {
	DB     *store.DB
	Config *config.Live
	Models agent.Models
	// Hosts are where pull requests are looked up.
	Hosts locate.Hosts
	// Tools are offered beside route.
	Tools []agent.Tool
}

// Brief gives the Router its model, prompt and tools.
func (ro *Role) Brief(ctx context.Context, a agent.Agent) (agent.Brief, error) {
	chosen, err := agent.OpenModel(ctx, ro.Models, a, "")
	if err != nil {
		return agent.Brief{}, err
	}
	places, err := workspaces(ro.DB.Read(ctx))
	return agent.Brief{
		Model: chosen, Budget: ro.Config.Now().Router.ContextTokens, Style: window.Style{Message: 600},
		System: prompt + ro.profiles() + places,
		Tools:  append([]agent.Tool{agent.NewTool("route", routeDescription, ro.route)}, ro.Tools...),
	}, err
}

func (ro *Role) profiles() string {
	profiles := ro.Config.Now().Workers
	if len(profiles) == 0 {
		return ""
	}
	text := "\nA Worker has the default profile unless a person names one of these, or the task plainly calls for it:\n"
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		text += fmt.Sprintf("- %s: %s\n", name, profiles[name].Description)
	}
	return text
}

// workspaces leaves out which runners are connected: that changes too often for
// a frozen prompt, and route's answer says so where it matters.
func workspaces(r store.Reader) (string, error) {
	all, err := runners.List(r)
	var lines []string
	for _, runner := range all {
		for _, w := range runner.Workspaces {
			lines = append(lines, record.Line(fmt.Sprintf("- %s/%s %s", runner.Name, w.Name, strings.Join(w.Repos, " ")), 200))
		}
	}
	if len(lines) < 2 {
		return "", err
	}
	slices.Sort(lines)
	return "\nThere are several workspaces, each with its repositories. A repository's events find theirs by themselves; " +
		"for other work, name one as `workspace`:\n" + strings.Join(lines, "\n") + "\n", err
}

// Lengths of the lists in an opening.
const (
	liveWorkers   = 40
	endedWorkers  = 5
	recentThreads = 25
)

// Opening renders the open work and an index of recent Threads.
func (ro *Role) Opening(r store.Reader, a agent.Agent) ([]window.Section, error) {
	undecided, err := mailbox.Undecided(r, a.ID)
	if err != nil {
		return nil, err
	}
	live, err := crew.Live(r, a.Viewer, liveWorkers)
	if err != nil {
		return nil, err
	}
	ended, err := crew.Ended(r, a.Viewer, endedWorkers)
	if err != nil {
		return nil, err
	}
	known, err := runners.List(r)
	if err != nil {
		return nil, err
	}
	threads, err := recent(r, a.Viewer)
	return []window.Section{
		{Title: "Still waiting for your decision", Weight: 4, Lines: lines(undecided, func(e mailbox.Entry) string {
			return window.Line(e.Trigger) + " (in " + e.ThreadID + ")"
		})},
		{Title: "Workers at work", Weight: 2, Lines: lines(live, workerLine), More: "and more; search finds them"},
		{Title: "Workers that ended lately", Lines: lines(ended, workerLine)},
		{Title: "Runners, as of now", Lines: lines(known, runnerLine)},
		{Title: "Recent Threads", Weight: 2, More: "and older ones; search finds them", Lines: lines(threads, func(t record.Thread) string {
			return window.ThreadName(t) + ", " + t.Updated.Format("Mon Jan 2")
		})},
	}, err
}

func recent(r store.Reader, viewer store.Viewer) ([]record.Thread, error) {
	var threads []record.Thread
	for _, privateTo := range slices.Compact([]store.Viewer{viewer, ""}) {
		some, err := store.All(r, store.ScanThread, `SELECT `+store.ThreadColumns+` FROM threads h
			WHERE h.private_to = $1 AND NOT h.forgotten AND NOT h.outside ORDER BY h.updated DESC LIMIT $2`, privateTo, recentThreads)
		if err != nil {
			return nil, err
		}
		threads = append(threads, some...)
	}
	return threads, nil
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
