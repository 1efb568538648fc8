package github

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

var _ channel.Host = (*Channel)(nil)

// Item looks up an issue or a pull request.
func (c *Channel) Item(ctx context.Context, ref channel.Ref) (channel.Item, error) {
	var found issue
	if ref.Sort == channel.SortPull {
		// A token may read pull requests and no issues.
		if item, err := c.pullItem(ctx, ref); !forge.IsPermanent(err) {
			return item, err
		}
	}
	if err := c.get(ctx, ref.Repo, fmt.Sprintf("/issues/%d", ref.Number), &found); err != nil {
		return channel.Item{}, err
	} else if found.PullRequest != nil {
		return c.pullItem(ctx, ref)
	}
	in := c.within(ctx, ref.Repo)
	return in.issueItem(found), in.memory.Err
}

func (c *Channel) pullItem(ctx context.Context, ref channel.Ref) (channel.Item, error) {
	var pr pull
	if err := c.get(ctx, ref.Repo, fmt.Sprintf("/pulls/%d", ref.Number), &pr); err != nil {
		return channel.Item{}, err
	}
	in := c.arrival(ctx, "", envelope{Repository: pr.Base.Repo}, nil)
	return in.pullItem(pr), in.memory.Err
}

// within is for describing what was looked up in a repository as its events would.
func (c *Channel) within(ctx context.Context, repo string) *arrival {
	return c.arrival(ctx, "", envelope{Repository: repository{FullName: repo}}, nil)
}

func (in *arrival) item(t topic, sort channel.Sort) channel.Item {
	return channel.Item{
		Ref: channel.Ref{Repo: in.repo, Number: t.Number, Sort: sort}, URL: t.URL, Title: t.Title, Body: t.Body, Author: t.User.Login,
		Labels: t.labels(), Assignees: logins(t.Assignees), Closed: t.closed(), ReplyTo: in.replyTo("#%d", t.Number),
	}
}

func (in *arrival) issueItem(i issue) channel.Item {
	item := in.item(i.topic, channel.SortIssue)
	item.Thread, item.Name = in.issueThread(i, false)
	if item.Thread.Closed = new(i.closed()); !in.ownIssue(i) {
		item.Writer = cmp.Or(i.User.Login, forge.Unknown)
	}
	return item
}

func (in *arrival) pullItem(pr pull) channel.Item {
	item := in.item(pr.topic, channel.SortPull)
	thread, writers := in.pullThread(pr)
	markFresh(&thread, pr)
	item.Name, item.Thread, item.Writer = fmt.Sprintf("PR #%d", pr.Number), thread, in.memory.Responsible(writers)
	if !writers.Ours {
		item.Writer = cmp.Or(item.Writer, forge.Unknown)
	}
	item.Head, item.Branch, item.Base = pr.Head.SHA, pr.Head.Ref, pr.Base.Ref
	item.Fork, item.Draft, item.Merged = pr.fork(), pr.Draft, !pr.MergedAt.IsZero()
	return item
}

// wrote reports whether a text is Earshot's own. Anyone can type the marker.
func (in *arrival) wrote(author user, body string) bool {
	return forge.Marked(body) && in.isSelf(author)
}

// isTry reports whether a text is an earlier try at posting what has this ID. The token of a workflow has no login to go by.
func (in *arrival) isTry(author user, body, id string) bool {
	return forge.HasMarker(body, id, 0) && (in.isSelf(author) || in.self() == "")
}

// ListOpen returns the newest of a repository's open issues or pull requests.
func (c *Channel) ListOpen(ctx context.Context, repo string, sort channel.Sort) (items []channel.Item, err error) {
	in, path := c.within(ctx, repo), "/issues"
	if sort == channel.SortPull {
		path = "/pulls"
	}
	path += "?state=open&sort=created&direction=desc&per_page=100"
	for pages := 0; pages < maxPages && path != "" && len(items) < channel.MaxListed; pages++ {
		var page []struct {
			pull
			// The list of issues has the pull requests too.
			PullRequest *struct{} `json:"pull_request"`
		}
		answer, err := c.call(ctx, repo, forge.Request{Path: path}, &page)
		if err != nil {
			return nil, err
		}
		for _, found := range page {
			if sort == channel.SortPull {
				found.Head.SHA = "" // being listed gives it no claim on a commit
				items = append(items, in.pullItem(found.pull))
			} else if found.PullRequest == nil {
				items = append(items, in.issueItem(issue{topic: found.topic}))
			}
		}
		path = answer.Next
	}
	if path != "" && len(items) < channel.MaxListed {
		return items, cmp.Or(in.memory.Err, channel.ErrPartial)
	}
	return items, in.memory.Err
}

// Labels returns a repository's labels.
func (c *Channel) Labels(ctx context.Context, repo string) ([]channel.Label, error) {
	return list[channel.Label](ctx, c, repo, "/labels?per_page=100")
}

var verdicts = map[string]string{"APPROVED": "approved", "CHANGES_REQUESTED": "asked for changes"}

// Comments returns what was said on an item. The REST API does not tell which review threads are resolved.
func (c *Channel) Comments(ctx context.Context, item channel.Item) ([]channel.Comment, error) {
	comments, err := list[comment](ctx, c, item.Repo, fmt.Sprintf("/issues/%d/comments?per_page=100", item.Number))
	if err != nil {
		return nil, err
	}
	var all []channel.Comment
	in := c.within(ctx, item.Repo)
	if item.Sort == channel.SortPull {
		onCode, err := list[comment](ctx, c, item.Repo, fmt.Sprintf("/pulls/%d/comments?per_page=100", item.Number))
		if err != nil {
			return nil, err
		}
		if all, err = in.verdicts(item); err != nil {
			return nil, err
		}
		comments = append(comments, onCode...)
	}
	for _, said := range comments {
		one := channel.Comment{
			Author: said.User.Login, Body: said.Body, Time: said.CreatedAt, Ours: in.wrote(said.User, said.Body), Path: said.Path, Line: said.Line,
		}
		if said.Path != "" {
			one.Thread = fmt.Sprint(cmp.Or(said.InReplyTo, said.ID))
		}
		all = append(all, one)
	}
	slices.SortStableFunc(all, func(a, b channel.Comment) int { return a.Time.Compare(b.Time) })
	return all, in.memory.Err
}

// verdicts leaves out the reviews that are pending, or only wrap their comments.
func (in *arrival) verdicts(pull channel.Item) (all []channel.Comment, _ error) {
	reviews, err := in.channel.reviews(in.lookups, pull)
	for _, v := range reviews {
		if verdict := verdicts[v.State]; !v.SubmittedAt.IsZero() && (verdict != "" || strings.TrimSpace(v.Body) != "") {
			all = append(all, channel.Comment{
				Author: v.User.Login, Body: v.Body, Time: v.SubmittedAt, Ours: in.wrote(v.User, v.Body), Verdict: cmp.Or(verdict, "reviewed"),
			})
		}
	}
	return all, err
}

type changedFile struct {
	Filename, Status, Patch string
	Previous                string `json:"previous_filename"`
}

// Diff returns a pull request's changes. GitHub lists 3,000 files at most, and 300 for an earlier head.
func (c *Channel) Diff(ctx context.Context, pull channel.Item, commit string) (diff []channel.FileDiff, err error) {
	var compared struct{ Files []changedFile }
	most := 300
	if commit == pull.Head {
		most = 3000
		compared.Files, err = list[changedFile](ctx, c, pull.Repo, fmt.Sprintf("/pulls/%d/files?per_page=100", pull.Number))
	} else {
		between := url.PathEscape("refs/heads/"+pull.Base) + "..." + url.PathEscape(commit)
		err = c.get(ctx, pull.Repo, "/compare/"+between+"?per_page=1", &compared)
	}
	if err == nil && len(compared.Files) >= most {
		err = channel.ErrPartial
	}
	for _, f := range compared.Files {
		if !slices.Contains([]string{"added", "removed", "renamed"}, f.Status) {
			f.Status, f.Previous = "modified", ""
		}
		diff = append(diff, channel.FileDiff{Path: f.Filename, OldPath: cmp.Or(f.Previous, f.Filename), Status: f.Status, Patch: f.Patch})
	}
	return diff, err
}
