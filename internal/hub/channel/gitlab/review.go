package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// A version is a merge request's diff as one push left it.
type version struct {
	ID    int64
	Head  string `json:"head_commit_sha"`
	Base  string `json:"base_commit_sha"`
	Start string `json:"start_commit_sha"`
	// State begins with "overflow" if GitLab has kept only part of the diff.
	State string
	// Diffs are there only if it is asked for by its ID.
	Diffs []struct {
		Path    string `json:"new_path"`
		OldPath string `json:"old_path"`
		Diff    string
		Added   bool `json:"new_file"`
		Removed bool `json:"deleted_file"`
	}
}

// versionAt returns the newest version with this head.
func (c *Channel) versionAt(ctx context.Context, mr channel.Item, commit string) (version, error) {
	versions, err := list[version](ctx, c, pathOf(mr.Ref)+"/versions?per_page=100", 1000)
	i := slices.IndexFunc(versions, func(v version) bool { return v.Head == commit })
	switch {
	case i >= 0:
		return versions[i], nil
	case err != nil:
		return version{}, err
	case commit == mr.Head:
		return version{}, fmt.Errorf("GitLab has yet to work out the diff of %s; try again in a few seconds", mr.Name)
	}
	return version{}, refusal("%s has never been the head of %s, which is at %s", forge.Short(commit), mr.Name, forge.Short(mr.Head))
}

// Diff implements [channel.Reader].
func (c *Channel) Diff(ctx context.Context, mr channel.Item, commit string) (files []channel.FileDiff, err error) {
	v, err := c.versionAt(ctx, mr, commit)
	if err == nil {
		err = c.get(ctx, mr.Repo, &v, "/merge_requests/%d/versions/%d", mr.Number, v.ID)
	}
	if err == nil && strings.HasPrefix(v.State, "overflow") {
		err = channel.ErrPartial
	}
	for _, d := range v.Diffs {
		file := channel.FileDiff{Path: d.Path, OldPath: d.OldPath, Status: "modified"}
		if _, hunks, found := strings.Cut("\n"+d.Diff, "\n@@"); found {
			file.Patch = "@@" + hunks
		}
		switch {
		case d.Added:
			file.Status = "added"
		case d.Removed:
			file.Status = "removed"
		case d.OldPath != d.Path:
			file.Status = "renamed"
		}
		files = append(files, file)
	}
	return files, err
}

// Review implements [channel.Reviewer] with a discussion for each comment, and then a note. Draft
// notes would go out as one, but publishing them also publishes those of a personal token's owner.
func (c *Channel) Review(ctx context.Context, review channel.Review) (channel.PostedReview, error) {
	return channel.PostedReview{URL: review.Pull.URL}, c.review(ctx, review)
}

func (c *Channel) review(ctx context.Context, review channel.Review) error {
	subject := pathOf(review.Pull.Ref)
	earlier, err := c.ownNotes(ctx, subject)
	if err != nil {
		return err
	}
	posted := func(part int) bool {
		return slices.ContainsFunc(earlier, func(body string) bool { return forge.HasMarker(body, review.ID, part) })
	}
	var v version
	if len(review.Comments) > 0 {
		if v, err = c.versionAt(ctx, review.Pull, review.Commit); err != nil {
			return err
		}
	}
	for i, comment := range review.Comments {
		if posted(i + 1) {
			continue
		} else if err := c.discuss(ctx, review, v, i+1, comment); err != nil {
			return fmt.Errorf("post comment %d of %d: %w", i+1, len(review.Comments), err)
		}
	}
	if !posted(0) && strings.TrimSpace(review.Text) != "" {
		err = c.post(ctx, subject+"/notes", "body", forge.Signed(review.ID, 0, review.Text))
	}
	return err
}

// discuss begins a discussion on a comment's last line, from which a suggestion reaches up to its first.
func (c *Channel) discuss(ctx context.Context, review channel.Review, v version, part int, comment channel.LineComment) error {
	at := object{
		"position_type": "text", "base_sha": v.Base, "start_sha": v.Start, "head_sha": v.Head,
		"old_path": cmp.Or(comment.OldPath, comment.Path), "new_path": comment.Path,
	}
	for side, line := range map[string]int{"old_line": comment.Last.Old, "new_line": comment.Last.New} {
		if line != 0 {
			at[side] = line
		}
	}
	path := pathOf(review.Pull.Ref) + "/discussions"
	body := forge.LineBody(review.ID, part, comment, fmt.Sprintf("suggestion:-%d+0", comment.Last.New-comment.First.New))
	err := c.write(ctx, http.MethodPost, path, object{"body": body, "position": at}, nil)
	if forge.Status(err) != http.StatusBadRequest {
		return err
	}
	// GitLab takes no position in a diff that it finds too large. Half a review would be worse than a plain discussion.
	place := position{Path: comment.Path, Line: comment.Last.New, OldLine: comment.Last.Old}
	comment.Text = fmt.Sprintf("On %s:\n\n%s", place, comment.Text)
	return c.post(ctx, path, "body", forge.LineBody(review.ID, part, comment, ""))
}
