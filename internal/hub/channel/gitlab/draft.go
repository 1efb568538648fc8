package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// maxDescription is in characters, of which this many always fit GitLab's 1 MiB.
const maxDescription = 250_000

// OpenPull opens a draft merge request, unless the branch has one already: that
// is returned instead, also when a person has closed it.
func (c *Channel) OpenPull(ctx context.Context, draft channel.Draft) (channel.Pull, error) {
	mr, err := c.requestFrom(ctx, draft)
	// GitLab itself refuses a second open one, so a search that it refuses need not stop the first.
	if mr.IID == 0 && (err == nil || forge.IsPermanent(err)) {
		mr, err = c.create(ctx, draft)
	}
	if forge.Status(err) == http.StatusConflict {
		// Another try got there first.
		if found, _ := c.requestFrom(ctx, draft); found.IID != 0 {
			mr, err = found, nil
		}
	}
	if err != nil {
		return channel.Pull{}, fmt.Errorf("open a merge request from %s in %s: %w", draft.Branch, draft.Repo, err)
	}
	return c.describe(ctx, draft.Repo, mr)
}

// requestFrom returns a branch's merge request, or one with no IID. Forks can have branches of the same name.
func (c *Channel) requestFrom(ctx context.Context, draft channel.Draft) (best listed, err error) {
	path := projectPath(draft.Repo) + "/merge_requests?state=all&per_page=100&source_branch=" + url.QueryEscape(draft.Branch)
	found, err := list[listed](ctx, c, path, 1000)
	for _, mr := range found {
		if !mr.fork() && (best.IID == 0 || best.closed() && !mr.closed()) {
			best = mr
		}
	}
	return best, err
}

func (c *Channel) create(ctx context.Context, draft channel.Draft) (mr listed, err error) {
	if draft.Base == "" {
		if draft.Base, err = c.DefaultBranch(ctx, draft.Repo); err != nil {
			return mr, err
		}
	}
	title, description := forge.DraftText(draft, maxDescription)
	// Its title is what makes it a draft.
	title = "Draft: " + strings.TrimPrefix(title, "Draft: ")
	request := object{"source_branch": draft.Branch, "target_branch": draft.Base, "title": title, "description": description}
	mr.SourceBranch, mr.TargetBranch = draft.Branch, draft.Base
	err = c.write(ctx, http.MethodPost, projectPath(draft.Repo)+"/merge_requests", request, &mr)
	if forge.Status(err) == http.StatusForbidden {
		err = fmt.Errorf("%w: it needs the scope api and the role Developer", err)
	}
	return mr, err
}

// Pull looks up a merge request, and with it its head.
func (c *Channel) Pull(ctx context.Context, repo string, number int) (channel.Pull, error) {
	mr, err := c.lookUp(ctx, channel.Ref{Repo: repo, Number: number, Sort: channel.SortPull})
	if err != nil {
		return channel.Pull{}, err
	}
	return c.describe(ctx, repo, mr)
}

func (c *Channel) describe(ctx context.Context, repo string, mr listed) (channel.Pull, error) {
	item, err := c.item(ctx, repo, mr)
	return item.Pull(), err
}

// ExpectPush implements [channel.Forge].
func (c *Channel) ExpectPush(ctx context.Context, repo, commit string) error {
	return forge.NewMemory(ctx, c.hub, Source, repo).ExpectPush(commit)
}

// DefaultBranch looks up a project's default branch.
func (c *Channel) DefaultBranch(ctx context.Context, repo string) (string, error) {
	var found project
	if err := c.get(ctx, repo, &found, ""); err != nil {
		return "", fmt.Errorf("look up %s: %w", repo, err)
	}
	return found.DefaultBranch, nil
}
