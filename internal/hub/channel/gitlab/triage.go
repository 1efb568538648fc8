package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// OpenIssue implements [channel.Triager]. The issue is opened bare, so that its labels and assignees come back as our own changes.
func (c *Channel) OpenIssue(ctx context.Context, issue channel.NewIssue) (channel.Item, error) {
	found, err := c.openedBefore(ctx, issue)
	if err == nil && found.IID == 0 {
		request := object{"title": forge.Defuse(issue.Title), "description": forge.Signed(issue.ID, 0, issue.Body)}
		err = c.write(ctx, http.MethodPost, projectPath(issue.Repo)+"/issues", request, &found)
	}
	if err != nil {
		return channel.Item{}, fmt.Errorf("open an issue in %s: %w", issue.Repo, err)
	}
	return c.change(ctx, issue.Repo, found, channel.Change{AddLabels: issue.Labels, Assign: issue.Assignees})
}

// openedBefore returns the issue that an earlier try opened, or one with no IID.
func (c *Channel) openedBefore(ctx context.Context, issue channel.NewIssue) (listed, error) {
	self, err := c.Login(ctx)
	if err != nil {
		return listed{}, err
	}
	// GitLab's clock may be behind ours.
	query := url.Values{"author_username": {self}, "created_after": {issue.Asked.Add(-time.Hour).UTC().Format(time.RFC3339)}}
	ours, err := list[listed](ctx, c, projectPath(issue.Repo)+"/issues?per_page=100&"+query.Encode(), 1000)
	if i := slices.IndexFunc(ours, func(one listed) bool { return forge.HasMarker(one.Description, issue.ID, 0) }); i >= 0 {
		return ours[i], nil
	}
	return listed{}, err
}

// Change implements [channel.Triager]. GitLab keeps no reason for closing an issue.
func (c *Channel) Change(ctx context.Context, item channel.Item, change channel.Change) (channel.Item, error) {
	// Assignees are set as a whole, so they have to be those of this moment.
	now, err := c.lookUp(ctx, item.Ref)
	if err != nil {
		return item, err
	}
	return c.change(ctx, item.Repo, now, change)
}

// change asks, in one request, for what is not so already.
func (c *Channel) change(ctx context.Context, repo string, now listed, change channel.Change) (channel.Item, error) {
	item, err := c.item(ctx, repo, now)
	if change = change.Still(item); err != nil || change.IsEmpty() {
		return item, err
	}
	request := object{}
	if len(change.AddLabels)+len(change.RemoveLabels) > 0 {
		request["add_labels"], request["remove_labels"] = strings.Join(change.AddLabels, ","), strings.Join(change.RemoveLabels, ",")
	}
	if len(change.Assign)+len(change.Unassign) > 0 {
		if request["assignee_ids"], err = c.assigneeIDs(ctx, now.Assignees, change); err != nil {
			return item, err
		}
	}
	done := map[string][]string{
		forge.Labeled: change.AddLabels, forge.Unlabeled: change.RemoveLabels,
		forge.Assigned: change.Assign, forge.Unassigned: change.Unassign,
	}
	if change.Closed != nil {
		action := map[bool]string{true: "close", false: "reopen"}[*change.Closed]
		request["state_event"], done[pastTense[action]] = action, []string{""}
	}
	var deeds []forge.Deed
	for action, names := range done {
		for _, name := range names {
			deeds = append(deeds, forge.Deed{Item: shortName(item.Ref), Action: action, Name: name})
		}
	}
	var after listed
	send := func() error { return c.write(ctx, http.MethodPut, pathOf(item.Ref), request, &after) }
	if err := forge.NewMemory(ctx, c.hub, Source, repo).Doing(deeds, send); err != nil {
		return item, fmt.Errorf("change %s in %s: %w", item.Name, repo, err)
	}
	return c.item(ctx, repo, after)
}

// assigneeIDs has those who stay come first, since a plan that allows one assignee takes the first.
// A name that nobody has is passed over.
func (c *Channel) assigneeIDs(ctx context.Context, present []user, change channel.Change) ([]int64, error) {
	people := slices.DeleteFunc(slices.Clone(present), func(u user) bool { return slices.ContainsFunc(change.Unassign, u.is) })
	for _, name := range change.Assign {
		found, err := list[user](ctx, c, "/users?username="+url.QueryEscape(name), 1)
		if err != nil {
			return nil, fmt.Errorf("look up %s: %w", name, err)
		}
		people = append(people, slices.DeleteFunc(found, func(u user) bool { return !u.is(name) })...)
	}
	ids := []int64{}
	for _, person := range people {
		ids = append(ids, person.ID)
	}
	return ids, nil
}

func (u user) is(name string) bool { return strings.EqualFold(u.Username, name) }
