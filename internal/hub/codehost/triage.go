package codehost

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

type triageArgs struct {
	itemArg
	AddLabels    []string `json:"add_labels,omitempty"`
	RemoveLabels []string `json:"remove_labels,omitempty"`
	Assign       []string `json:"assign,omitempty" doc:"Names or logins, or \"me\" for the person who asks."`
	Unassign     []string `json:"unassign,omitempty"`
	State        string   `json:"state,omitempty" enum:"open closed not_planned" doc:"An issue's. not_planned closes it as not done."`
}

// commanding fits the labels that projects use to merge, to deploy, to hold a merge back, or to let a stranger's code run.
var commanding = lazy.Regexp(`(?i)merge|approv|lgtm|deploy|release|hold|\b(safe|ok)\W*(to|for)|\b(run|allow|trigger)\b`)

func (a *asker) triage(ctx context.Context, args triageArgs) (agent.Result, error) {
	t, err := a.find(ctx, args.Item, false)
	if err != nil {
		return agent.Result{}, err
	}
	change, err := a.changeOf(ctx, t, args)
	if err != nil {
		return agent.Result{}, err
	}
	own, err := a.isOwn(a.DB.Read(ctx), t)
	if err != nil {
		return agent.Result{}, err
	}
	onlyLabels := len(change.Assign)+len(change.Unassign) == 0 && change.Closed == nil &&
		!slices.ContainsFunc(slices.Concat(change.AddLabels, change.RemoveLabels), commanding().MatchString)
	if err := a.permit(ctx, fmt.Sprintf("On %s: %s.", t, inWords(change)), own && onlyLabels); err != nil {
		return agent.Result{}, err
	}
	before := t.Item
	if missing := change.Still(t.Item); !missing.IsEmpty() {
		t.Item, err = ask(ctx, a, func(ctx context.Context) (channel.Item, error) { return api(t.host).Change(ctx, t.Item, missing) })
	}
	if err != nil {
		return agent.Result{}, fmt.Errorf("%w\nSome of it may have been done; read_item tells", err)
	}
	return a.call.Commit(ctx, func(tx *store.Tx) (_ agent.Result, err error) {
		if change.Closed != nil && t.Closed && t.Sort == channel.SortIssue {
			err = t.host.Intake.Closed(tx, t.key(), a.ID)
		}
		return agent.Result{Text: fmt.Sprintf("%s Now: %s (%s).%s", outcome(before, t), t, facts(t), passedOver(change, t))}, err
	})
}

func outcome(before channel.Item, now target) string {
	switch {
	case before.Closed && !now.Closed:
		return "Reopened."
	case !before.Closed && now.Closed:
		return "Closed."
	case slices.Equal(before.Labels, now.Labels) && slices.Equal(before.Assignees, now.Assignees):
		return "No change was made."
	}
	return "Changed."
}

func (a *asker) changeOf(ctx context.Context, t target, args triageArgs) (c channel.Change, err error) {
	switch state := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(args.State)), " ", "_"); state {
	case "":
	case "open", "opened", "reopen", "reopened":
		c.Closed = new(false)
	case "closed", "close", "completed", "done", "not_planned":
		c.Closed, c.NotPlanned = new(true), state == "not_planned"
	default:
		return c, record.Invalid("%q is no state; use open, closed or not_planned", record.Line(state, 40))
	}
	if c.Closed != nil && *c.Closed != t.Closed && t.Sort == channel.SortPull {
		return c, record.Forbidden("nothing was done: only a person closes, reopens or merges a pull request")
	}
	r := a.DB.Read(ctx)
	if c.Assign, err = a.logins(r, t.host, args.Assign); err != nil {
		return c, err
	}
	if c.Unassign, err = a.logins(r, t.host, args.Unassign); err != nil {
		return c, err
	}
	if c.AddLabels, err = a.labels(ctx, t.repo(), args.AddLabels); err != nil {
		return c, err
	}
	if c.RemoveLabels, err = a.labels(ctx, t.repo(), args.RemoveLabels); err != nil {
		return c, err
	}
	both := func(add, remove []string) bool {
		return slices.ContainsFunc(add, func(name string) bool { return record.HasName(remove, name) })
	}
	switch {
	case c.IsEmpty():
		err = record.Invalid("nothing was asked for; give add_labels, remove_labels, assign, unassign or state")
	case both(c.AddLabels, c.RemoveLabels) || both(c.Assign, c.Unassign):
		err = record.Invalid("nothing was done: a name is both added and removed; keep it in one list")
	}
	return c, err
}

func inWords(c channel.Change) string {
	var parts []string
	for i, names := range [][]string{c.AddLabels, c.RemoveLabels, c.Assign, c.Unassign} {
		if len(names) > 0 {
			parts = append(parts, []string{"add the labels ", "remove the labels ", "assign ", "unassign "}[i]+strings.Join(names, ", "))
		}
	}
	switch {
	case c.Closed == nil:
	case c.NotPlanned:
		parts = append(parts, "close it as not planned")
	case *c.Closed:
		parts = append(parts, "close it")
	default:
		parts = append(parts, "reopen it")
	}
	return strings.Join(parts, "; ")
}

// passedOver tells of what a host has left undone without a word.
func passedOver(c channel.Change, now target) string {
	missing := c.Still(now.Item)
	if missing.IsEmpty() {
		return ""
	}
	text := " Not done, as the host passed it over: " + inWords(missing) + "."
	if len(missing.Assign) > 0 {
		text += " Only people with access to the repository can be assigned."
	}
	return text
}
