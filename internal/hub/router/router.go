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
	"earshot/internal/hub/locate"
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
		System: prompt + ro.codeHost() + ro.profiles() + places,
		Tools:  append([]agent.Tool{agent.NewTool("route", routeDescription, ro.route)}, ro.Tools...),
	}.Fitted("route", "recall"), err
}

func (ro *Role) codeHost() string {
	if !slices.ContainsFunc(ro.Tools, func(t agent.Tool) bool { return t.Name == "read_item" }) {
		return "\nEarshot has no token for a code host, so it cannot open, review, label or list pull requests or issues.\n"
	}
	return "\nAct on the code host yourself, with `use_tool`. Only a review needs a Worker, `from` the pull request.\n"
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
