package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// OpenIssue opens an issue bare, so that its labels and assignees are known as ours when they come back.
func (c *Channel) OpenIssue(ctx context.Context, wanted channel.NewIssue) (channel.Item, error) {
	in := c.within(ctx, wanted.Repo)
	// An hour covers any difference between our clock and GitHub's.
	since := wanted.Asked.Add(-time.Hour)
	recent, err := list[issue](ctx, c, wanted.Repo, "/issues?state=all&per_page=100&since="+since.UTC().Format(time.RFC3339))
	if err != nil {
		return channel.Item{}, err
	}
	// The list has those that were only changed since, such as last week's with the same words.
	recent = slices.DeleteFunc(recent, func(i issue) bool { return i.CreatedAt.Before(since) })
	var opened issue
	if i := slices.IndexFunc(recent, func(i issue) bool { return in.isTry(i.User, i.Body, wanted.ID) }); i >= 0 {
		opened = recent[i]
	} else {
		request := map[string]string{"title": forge.Defuse(wanted.Title), "body": forge.Signed(wanted.ID, 0, wanted.Body)}
		if err := c.post(ctx, wanted.Repo, "/issues", request, &opened); err != nil {
			return channel.Item{}, err
		}
	}
	item := in.issueItem(opened)
	change := channel.Change{AddLabels: wanted.Labels, Assign: wanted.Assignees}.Still(item)
	if change.IsEmpty() {
		return item, in.memory.Err
	}
	return c.Change(ctx, item, change)
}

// Change labels, assigns, closes and reopens. A pull request takes the first two as an issue.
func (c *Channel) Change(ctx context.Context, item channel.Item, change channel.Change) (_ channel.Item, err error) {
	memory := forge.NewMemory(ctx, c.hub, Source, item.Repo)
	do := func(action string, names []string, method, path string, body any) {
		if err != nil || len(names) == 0 {
			return
		}
		var deeds []forge.Deed
		for _, name := range names {
			deeds = append(deeds, forge.Deed{Item: fmt.Sprintf("#%d", item.Number), Action: action, Name: name})
		}
		err = memory.Doing(deeds, func() error {
			_, err := c.call(ctx, item.Repo, forge.Request{Method: method, Path: fmt.Sprintf("/issues/%d%s", item.Number, path), Body: body}, nil)
			return err
		})
	}
	do(forge.Labeled, change.AddLabels, http.MethodPost, "/labels", map[string]any{"labels": change.AddLabels})
	for _, name := range change.RemoveLabels {
		do(forge.Unlabeled, []string{name}, http.MethodDelete, "/labels/"+url.PathEscape(name), nil)
	}
	do(forge.Assigned, change.Assign, http.MethodPost, "/assignees", map[string]any{"assignees": change.Assign})
	do(forge.Unassigned, change.Unassign, http.MethodDelete, "/assignees", map[string]any{"assignees": change.Unassign})
	if change.Closed != nil {
		action, state, reason := "reopened", "open", "reopened"
		if *change.Closed {
			action, state, reason = "closed", "closed", "completed"
		}
		if *change.Closed && change.NotPlanned {
			reason = "not_planned"
		}
		do(action, []string{""}, http.MethodPatch, "", map[string]string{"state": state, "state_reason": reason})
	}
	if err != nil {
		return item, err
	}
	return c.Item(ctx, item.Ref)
}
