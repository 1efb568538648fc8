// Package worker is the agent that does one task in a workspace of its own. It
// is a prompt and the tools of package tools. Package workspace readies its clone,
// package agent runs it, and package crew keeps its record.
package worker

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/memory/earlier"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
	"earshot/internal/hub/worker/tools"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

//go:embed prompt.md
var prompt string

// A Role is the [agent.Role] of every Worker.
type Role struct {
	*workspace.Keeper
	Models agent.Models
	Hosts  locate.Hosts
	// Shared are the tools that other packages bring, and that the Router has too.
	Shared []agent.Tool
}

// Brief gives the Worker its model, prompt and tools.
func (ro *Role) Brief(ctx context.Context, a agent.Agent) (agent.Brief, error) {
	ws, err := ro.Of(ro.DB.Read(ctx), a.ID)
	if err != nil {
		return agent.Brief{}, err
	}
	chosen, err := agent.OpenModel(ctx, ro.Models, a, ws.Worker.Profile)
	if err != nil {
		return agent.Brief{}, err
	}
	servers, err := findServers(ctx, ws)
	if err != nil {
		return agent.Brief{}, err
	}
	runner, err := runners.Named(ro.DB.Read(ctx), ws.Worker.Runner)
	if err != nil {
		return agent.Brief{}, err
	}
	own := tools.Set{Workspace: ws, NamedJobs: runner.NamedJobs, Servers: servers, Hosts: ro.Hosts}
	return agent.Brief{
		Model: chosen, Budget: ws.Profile.ContextTokens, Style: window.Style{Message: 4000, Detail: 2500},
		System: prompt + credentials(ws.Profile, runner.Credentials) + ws.GuidancePrompt(),
		Tools:  append(own.All(), ro.Shared...),
	}.Fitted("shell", "report", "recall"), own.AwaitPlanAbove(ro.DB.Read(ctx))
}

// Opening renders the task, the workspace, earlier work and the jobs that are under way.
func (ro *Role) Opening(r store.Reader, a agent.Agent) ([]window.Section, error) {
	ws, err := ro.Of(r, a.ID)
	if err != nil {
		return nil, err
	}
	given, err := mailbox.Asks(r, a.ID, "", 20)
	if err != nil {
		return nil, err
	}
	told := window.Section{Title: "What you have been told, latest first", Weight: 3, More: "and more; recall " + a.ID}
	for _, e := range given {
		told.Lines = append(told.Lines, window.Line(e.Trigger))
	}
	tree, err := treeOf(r, ws.Worker)
	if err != nil {
		return nil, err
	}
	watches, err := watch.Section(r, a.Viewer, a.ID)
	if err != nil {
		return nil, err
	}
	lessons, err := notes.Lessons(r, ws.Worker)
	if err != nil {
		return nil, err
	}
	before, err := earlier.Section(r, a.Viewer, ws.Worker)
	if err != nil {
		return nil, err
	}
	live, err := jobs.LiveOf(r, a.ID)
	running := window.Section{Title: "Your jobs under way", More: "and more; recall " + a.ID}
	for _, job := range live {
		running.Lines = append(running.Lines, jobs.Line(job)+" ("+record.Line(job.Command, 80)+")")
	}
	return append([]window.Section{
		{Title: "Your task", Text: ws.Worker.Task, Source: a.ID, Weight: 6, Needed: true},
		{Title: "Your workspace", Text: describe(ws), Source: a.ID, Weight: 2, Needed: true},
		{Title: "Your plan", Text: planOf(ws.Worker), Source: a.ID, Weight: 3, Needed: true},
		before, told, running, watches, lessons,
	}, tree...), err
}

func planOf(w record.Worker) string {
	standing := map[record.Agreement]string{
		record.PlanWanted: crew.PlanFirst, record.PlanProposed: "It is proposed, and not agreed yet.", record.PlanAgreed: crew.PlanAgreed,
	}
	return strings.TrimSpace(w.Plan.String() + "\n" + standing[w.Agreement])
}

func describe(ws *workspace.Workspace) string {
	text := fmt.Sprintf("You are %s, asked in %s. Your clone starts from %s. %s", ws.Worker.ID, ws.Worker.ThreadID, ws.Base, ws.Refs)
	return strings.TrimSpace(strings.TrimSpace(strings.TrimSpace(text)+" "+ws.Notice) + "\n" + ws.Machine)
}

//go:embed credentials.md
var credentialsPrompt string

// credentials tells of those that the profile grants, within a share of the budget.
func credentials(profile config.Profile, offered []link.Credential) string {
	granted := slices.DeleteFunc(slices.Clone(offered), func(c link.Credential) bool { return !slices.Contains(profile.Credentials, c.Name) })
	if len(granted) == 0 {
		return ""
	}
	text := "\n" + credentialsPrompt + "\n"
	for _, c := range granted {
		rules := ""
		if len(c.Allow) > 0 {
			rules += " Allowed: " + strings.Join(c.Allow, ", ") + "."
		}
		if len(c.Ask) > 0 {
			rules += " With approval: " + strings.Join(c.Ask, ", ") + "."
		}
		if head := window.Head(rules, profile.ContextTokens/8/len(granted)); head != rules {
			rules = head + "…"
		}
		text += fmt.Sprintf("- $%s and $%[1]s_URL, for %s.%s\n", c.Name, c.URL, rules)
	}
	return text
}
