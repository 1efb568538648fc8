package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// OpenPull opens a draft pull request, unless the branch has one already: that
// is returned instead, also when a person has closed it. Where the repository's
// plan has no drafts, it opens an ordinary one.
func (c *Channel) OpenPull(ctx context.Context, draft channel.Draft) (channel.Pull, error) {
	pr, err := c.pullFrom(ctx, draft)
	if err == nil && pr == nil {
		pr, err = c.create(ctx, draft)
	}
	if forge.Status(err) == http.StatusUnprocessableEntity {
		// Another try may have got there first.
		if found, _ := c.pullFrom(ctx, draft); found != nil {
			pr, err = found, nil
		}
	}
	if err != nil {
		return channel.Pull{}, fmt.Errorf("open a pull request from %s in %s: %w", draft.Branch, draft.Repo, err)
	}
	return c.describe(ctx, *pr)
}

func (c *Channel) pullFrom(ctx context.Context, draft channel.Draft) (*pull, error) {
	owner, _, _ := strings.Cut(draft.Repo, "/")
	var pulls []pull
	err := c.get(ctx, draft.Repo, "/pulls?state=all&per_page=100&head="+url.QueryEscape(owner+":"+draft.Branch), &pulls)
	var best *pull
	for i, pr := range pulls {
		// GitHub passes over a filter that it cannot use, and lists everything.
		if pr.Head.Ref == draft.Branch && !pr.fork() && (best == nil || best.closed() && !pr.closed()) {
			best = &pulls[i]
		}
	}
	return best, err
}

func (c *Channel) create(ctx context.Context, draft channel.Draft) (*pull, error) {
	var repo repository
	if draft.Base == "" {
		if err := c.get(ctx, draft.Repo, "", &repo); err != nil {
			return nil, err
		}
	}
	request := map[string]any{"head": draft.Branch, "base": cmp.Or(draft.Base, repo.DefaultBranch), "draft": true}
	request["title"], request["body"] = forge.DraftText(draft, maxComment)
	pr := new(pull)
	err := c.post(ctx, draft.Repo, "/pulls", request, pr)
	if forge.Status(err) == http.StatusUnprocessableEntity && strings.Contains(err.Error(), "Draft pull requests are not supported") {
		request["draft"] = false
		err = c.post(ctx, draft.Repo, "/pulls", request, pr)
	}
	return pr, err
}

// Pull looks up a pull request, and with it its head.
func (c *Channel) Pull(ctx context.Context, repo string, number int) (channel.Pull, error) {
	var pr pull
	if err := c.get(ctx, repo, fmt.Sprintf("/pulls/%d", number), &pr); err != nil {
		return channel.Pull{}, fmt.Errorf("look up PR #%d in %s: %w", number, repo, err)
	}
	return c.describe(ctx, pr)
}

func (c *Channel) describe(ctx context.Context, pr pull) (channel.Pull, error) {
	in := c.arrival(ctx, "", envelope{Repository: pr.Base.Repo}, nil)
	item := in.pullItem(pr)
	return item.Pull(), in.memory.Err
}

// ExpectPush implements [channel.Forge].
func (c *Channel) ExpectPush(ctx context.Context, repo, commit string) error {
	return forge.NewMemory(ctx, c.hub, Source, repo).ExpectPush(commit)
}

// DefaultBranch looks up a repository's default branch.
func (c *Channel) DefaultBranch(ctx context.Context, repo string) (string, error) {
	var found repository
	if err := c.get(ctx, repo, "", &found); err != nil {
		return "", fmt.Errorf("look up %s: %w", repo, err)
	}
	return found.DefaultBranch, nil
}
