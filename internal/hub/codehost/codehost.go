// Package codehost lets agents read and act on pull requests and issues, through
// the hub's own token. Nothing here approves, merges or pushes.
//
// Each tool is one .go file, and one .md file with what the model is told of it.
// asker.go says what a call is about, permit.go whether it may go ahead, and
// page.go whose words are shown.
package codehost

import (
	"context"
	"embed"
	"slices"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/store"
)

//go:embed *.md
var descriptions embed.FS

// Tools makes the tools for the configuration in force.
type Tools struct {
	DB     *store.DB
	Config *config.Live
	// Hosts returns those that the hub has a token for, in observe mode too.
	Hosts func() locate.Hosts
}

// ForRouter has the shortest hints that will do, as every message pays for them.
func (ts *Tools) ForRouter() []agent.Tool {
	return ts.offer([]agent.Tool{
		agent.Rare("pulls, issues, all or labels", tool(ts, "list_open", (*asker).listOpen)),
		agent.Rare("PR or issue, as #12", tool(ts, "read_item", (*asker).readItem), "item"),
	}, []agent.Tool{
		agent.Rare("assign: names; state: open or closed", tool(ts, "triage", (*asker).triage),
			"item", "add_labels", "remove_labels", "assign", "state"),
		agent.Rare("", tool(ts, "open_issue", (*asker).openIssue), "body", "labels"),
		agent.Rare("", tool(ts, "rerun_checks", (*asker).rerunChecks), "item"),
	})
}

// ForWorker adds reviewing.
func (ts *Tools) ForWorker() []agent.Tool {
	return ts.offer([]agent.Tool{
		agent.Rare("what: pulls, issues, all or labels", tool(ts, "list_open", (*asker).listOpen)),
		agent.Rare("a PR or issue (#12) with its comments and checks; part: diff", tool(ts, "read_item", (*asker).readItem), "item", "part"),
	}, []agent.Tool{
		agent.Rare("post a PR review; comments: [{path, line, start_line?, text, suggestion?: code to replace those lines}]",
			tool(ts, "review", (*asker).review), "comments", "item"),
		agent.Rare("state: open or closed", tool(ts, "triage", (*asker).triage), "item", "add_labels", "remove_labels", "assign", "state"),
		agent.Rare("", tool(ts, "open_issue", (*asker).openIssue), "body", "labels"),
		agent.Rare("", tool(ts, "rerun_checks", (*asker).rerunChecks), "item"),
	})
}

func (ts *Tools) offer(reading, writing []agent.Tool) []agent.Tool {
	switch {
	case len(ts.hosts()) == 0:
		return nil
	case ts.Config.Now().Gate.Observing():
		return reading
	}
	return append(reading, writing...)
}

func (ts *Tools) hosts() locate.Hosts {
	return slices.DeleteFunc(slices.Clone(ts.Hosts()), func(h *locate.Host) bool {
		_, serves := h.Forge.(channel.Host)
		return !serves
	})
}

func api(h *locate.Host) channel.Host { return h.Forge.(channel.Host) }

func redact(h *locate.Host, text string) string { return string(h.Intake.Redact([]byte(text))) }

func tool[A any](ts *Tools, name string, run func(*asker, context.Context, A) (agent.Result, error)) agent.Tool {
	description, _ := descriptions.ReadFile(name + ".md") // NewTool refuses an empty one.
	var made agent.Tool
	made = agent.NewTool(name, string(description), func(ctx context.Context, call *agent.Call, args A) (agent.Result, error) {
		if err := checkNames(made.Schema, call.Arguments); err != nil {
			return agent.Result{}, err
		}
		a, err := ts.asker(ts.DB.Read(ctx), call.Agent, call.Step)
		if err != nil {
			return agent.Result{}, err
		}
		a.call = call
		return run(a, ctx, args)
	})
	return made
}
