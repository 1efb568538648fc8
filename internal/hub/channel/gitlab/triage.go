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
	"earshot/internal/record"
)

// OpenIssue implements [channel.Triager]. The issue is opened bare, so that its labels and assignees come back as our own changes.
func (c *Channel) OpenIssue(ctx context.Context, issue channel.NewIssue) (channel.Item, error) {
	found, err := c.openedBefore(ctx, issue)
	if err == nil && found.IID == 0 {
		request := object{"title": forge.Defuse(record.Line(issue.Title, 160)), "description": forge.Signed(issue.ID, 0, issue.Body)}
		err = c.write(ctx, http.MethodPost, projectPath(issue.Repo)+"/issues", request, &found)
	}
	if err != nil {
		return channel.Item{}, fmt.Errorf("open an issue in %s: %w", issue.Repo, err)
	}
	ref := channel.Ref{Repo: issue.Repo, Number: found.IID, Sort: channel.SortIssue}
	return c.change(ctx, ref, found, channel.Change{AddLabels: issue.Labels, Assign: issue.Assignees})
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
	return c.change(ctx, item.Ref, now, change)
}

// change asks, in one request, for what is not so already.
func (c *Channel) change(ctx context.Context, ref channel.Ref, now listed, change channel.Change) (channel.Item, error) {
	var deeds []forge.Deed
	needed := func(action string, names, present []string, wanted bool) (needed []string) {
		for _, name := range names {
			if has(present, name) != wanted {
				needed, deeds = append(needed, name), append(deeds, forge.Deed{Item: shortName(ref), Action: action, Name: name})
			}
		}
		return needed
	}
	request, assigned := object{}, usernames(now.Assignees)
	if labels := needed("labeled", change.AddLabels, now.Labels, true); labels != nil {
		request["add_labels"] = strings.Join(labels, ",")
	}
	if labels := needed("unlabeled", change.RemoveLabels, now.Labels, false); labels != nil {
		request["remove_labels"] = strings.Join(labels, ",")
	}
	join, leave := needed("assigned", change.Assign, assigned, true), needed("unassigned", change.Unassign, assigned, false)
	if join != nil || leave != nil {
		ids, err := c.assigneeIDs(ctx, now.Assignees, join, leave)
		if err != nil {
			return channel.Item{}, err
		}
		request["assignee_ids"] = ids
	}
	if closed := change.Closed; closed != nil && *closed != now.closed() {
		action := map[bool]string{true: "close", false: "reopen"}[*closed]
		request["state_event"], deeds = action, append(deeds, forge.Deed{Item: shortName(ref), Action: pastTense[action]})
	}
	if len(deeds) > 0 {
		send := func() error { return c.write(ctx, http.MethodPut, pathOf(ref), request, &now) }
		if err := forge.NewMemory(ctx, c.hub, Source, ref.Repo).Doing(deeds, send); err != nil {
			return channel.Item{}, fmt.Errorf("change %s in %s: %w", fullName(ref), ref.Repo, err)
		}
	}
	return c.item(ctx, ref.Repo, now)
}

// assigneeIDs has those who stay come first, since a plan that allows one assignee takes the first.
// A name that nobody has is passed over.
func (c *Channel) assigneeIDs(ctx context.Context, present []user, join, leave []string) ([]int64, error) {
	people := slices.DeleteFunc(slices.Clone(present), func(u user) bool { return has(leave, u.Username) })
	for _, name := range join {
		found, err := list[user](ctx, c, "/users?username="+url.QueryEscape(name), 1)
		if err != nil {
			return nil, fmt.Errorf("look up %s: %w", name, err)
		}
		people = append(people, slices.DeleteFunc(found, func(u user) bool { return !strings.EqualFold(u.Username, name) })...)
	}
	ids := []int64{}
	for _, person := range people {
		ids = append(ids, person.ID)
	}
	return ids, nil
}

func usernames(people []user) (names []string) {
	for _, person := range people {
		names = append(names, person.Username)
	}
	return names
}

func has(names []string, name string) bool {
	return slices.ContainsFunc(names, func(each string) bool { return strings.EqualFold(each, name) })
}
