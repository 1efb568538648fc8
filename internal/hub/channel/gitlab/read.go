package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

var _ interface {
	channel.Forge
	channel.Host
} = (*Channel)(nil)

// listed is an issue or a merge request as the API has it.
type listed struct {
	topic
	WebURL       string `json:"web_url"`
	Labels       []string
	Assignees    []user
	Confidential bool
	HeadPipeline *pipeline `json:"head_pipeline"`
}

// sign is what precedes the number of each sort.
var sign = map[channel.Sort]string{channel.SortPull: "!", channel.SortIssue: "#"}

// shortName is "!12" or "#12".
func shortName(ref channel.Ref) string { return fmt.Sprintf("%s%d", sign[ref.Sort], ref.Number) }

func fullName(ref channel.Ref) string {
	if ref.Sort == channel.SortPull {
		return "MR " + shortName(ref)
	}
	return "issue " + shortName(ref)
}

func pathOf(ref channel.Ref) string {
	return fmt.Sprintf("%s%s%d", projectPath(ref.Repo), collections[sign[ref.Sort]], ref.Number)
}

func refusal(format string, args ...any) error {
	return channel.Permanent{Err: fmt.Errorf(format, args...)}
}

func (c *Channel) lookUp(ctx context.Context, ref channel.Ref) (found listed, err error) {
	if _, err := c.call(ctx, forge.Request{Path: pathOf(ref)}, &found); err != nil {
		return found, fmt.Errorf("look up %s in %s: %w", fullName(ref), ref.Repo, err)
	}
	return found, nil
}

// Item implements [channel.Reader]. A confidential issue is refused, as whoever asks may have no right to it.
func (c *Channel) Item(ctx context.Context, ref channel.Ref) (channel.Item, error) {
	found, err := c.lookUpEither(ctx, ref)
	if err != nil {
		return channel.Item{}, err
	} else if found.Confidential {
		return channel.Item{}, refusal("issue #%d in %s is confidential, so Earshot neither reads nor changes it", ref.Number, ref.Repo)
	}
	return c.item(ctx, ref.Repo, found)
}

func (c *Channel) lookUpEither(ctx context.Context, ref channel.Ref) (listed, error) {
	if ref.Sort != "" {
		return c.lookUp(ctx, ref)
	}
	var found []listed
	for _, ref.Sort = range []channel.Sort{channel.SortPull, channel.SortIssue} {
		if one, err := c.lookUp(ctx, ref); err == nil {
			found = append(found, one)
		} else if forge.Status(err) != http.StatusNotFound {
			return listed{}, err
		}
	}
	switch len(found) {
	case 0:
		return listed{}, refusal("%s has no merge request or issue %d, or the token may not see it", ref.Repo, ref.Number)
	case 2:
		return listed{}, refusal("%s has both a merge request and an issue %d; write !%[2]d or issue %[2]d", ref.Repo, ref.Number)
	}
	return found[0], nil
}

// item is [arrival.brief] with the Thread.
func (c *Channel) item(ctx context.Context, repo string, found listed) (channel.Item, error) {
	in := c.inProject(ctx, repo)
	item := in.brief(found)
	if item.Sort == channel.SortPull {
		item.Thread, _ = in.requestThread(found.topic)
		item.Thread.Moved = true
	} else {
		item.Thread = in.issueThread(found.topic)
	}
	item.Thread.Closed, item.Thread.Labels, item.Thread.Assignees = new(item.Closed), item.Labels, item.Assignees
	return item, in.memory.Err
}

func (in *arrival) brief(found listed) channel.Item {
	item := channel.Item{
		Ref: channel.Ref{Repo: in.project, Number: found.IID, Sort: channel.SortIssue}, URL: found.WebURL,
		Title: found.Title, Body: found.Description, Author: found.Author.Username, Writer: cmp.Or(found.Author.Username, forge.Unknown),
		Labels: found.Labels, Closed: found.closed(),
		Head: found.SHA, Branch: found.SourceBranch, Base: found.TargetBranch,
		Fork: found.fork(), Draft: found.Draft, Merged: found.State == "merged",
	}
	if found.SourceBranch != "" {
		writers := in.writers(found.topic)
		if item.Sort, item.Writer = channel.SortPull, in.memory.Responsible(writers); item.Writer == "" && !writers.Ours {
			item.Writer = forge.Unknown
		}
	} else if in.ownIssue(found.topic, item.Author) {
		item.Writer = ""
	}
	for _, assignee := range found.Assignees {
		item.Assignees = append(item.Assignees, assignee.Username)
	}
	item.Name, item.ReplyTo = fullName(item.Ref), in.replyTo(shortName(item.Ref))
	return item
}

// ListOpen implements [channel.Reader]. It leaves out confidential issues.
func (c *Channel) ListOpen(ctx context.Context, repo string, sort channel.Sort) (items []channel.Item, err error) {
	path := "/merge_requests?"
	if sort == channel.SortIssue {
		path = "/issues?confidential=false&"
	}
	found, err := list[listed](ctx, c, projectPath(repo)+path+"state=opened&per_page=100", channel.MaxListed)
	in := c.inProject(ctx, repo)
	for _, one := range found {
		items = append(items, in.brief(one))
	}
	if errors.Is(err, channel.ErrPartial) {
		err = nil // it has [channel.MaxListed]
	}
	return items, cmp.Or(err, in.memory.Err)
}

// Comments implements [channel.Reader]. It leaves out internal notes, which not everyone who can see the item may read.
func (c *Channel) Comments(ctx context.Context, item channel.Item) (comments []channel.Comment, err error) {
	notes, err := c.notes(ctx, pathOf(item.Ref))
	for _, n := range notes {
		comment := channel.Comment{
			Author: cmp.Or(n.Author.Username, forge.Unknown), Body: n.Body, Time: n.Created, Ours: n.ours,
			Thread: n.discussion, Path: n.Position.Path, Resolved: n.Resolved,
		}
		if n.Position.Head == item.Head {
			comment.Line = n.Position.Line
		}
		if n.System {
			comment = channel.Comment{Author: comment.Author, Time: n.Created, Verdict: verdicts[n.Body]}
		}
		if !n.Internal && !n.Confidential && (!n.System || comment.Verdict != "") {
			comments = append(comments, comment)
		}
	}
	slices.SortStableFunc(comments, func(a, b channel.Comment) int { return a.Time.Compare(b.Time) })
	return comments, err
}

// verdicts are the system notes that stand for a review.
var verdicts = map[string]string{"approved this merge request": "approved", "requested changes": "asked for changes"}

// Labels implements [channel.Reader]. They include those of the project's groups.
func (c *Channel) Labels(ctx context.Context, repo string) ([]channel.Label, error) {
	return list[channel.Label](ctx, c, projectPath(repo)+"/labels?per_page=100", 2000)
}
