package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

type lineComment struct {
	Path      string `json:"path"`
	Body      string `json:"body"`
	Line      int    `json:"line"`
	Side      string `json:"side"`
	StartLine int    `json:"start_line,omitempty"`
	StartSide string `json:"start_side,omitempty"`
}

func position(line channel.DiffLine) (number int, side string) {
	if line.New == 0 {
		return line.Old, "LEFT"
	}
	return line.New, "RIGHT"
}

// Review posts a review in one request, which GitHub takes whole or not at all. It takes none
// while the token's owner has a pending review, and then the words go into a comment.
func (c *Channel) Review(ctx context.Context, r channel.Review) (where channel.PostedReview, _ error) {
	earlier, err := c.reviews(ctx, r.Pull)
	if err != nil {
		return where, err
	}
	in := c.within(ctx, r.Pull.Repo)
	for _, v := range earlier {
		if in.isTry(v.User, v.Body, r.ID) {
			return channel.PostedReview{URL: cmp.Or(v.URL, r.Pull.URL)}, nil
		}
	}
	said, err := c.ownComments(ctx, r.Pull.Repo, commentsPath(r.Pull), time.Time{})
	if err != nil {
		return where, err
	}
	if i := slices.IndexFunc(said, func(one comment) bool { return forge.HasMarker(one.Body, r.ID, 1) }); i >= 0 {
		return c.reviewInComments(ctx, r, said[i:])
	}
	comments := []lineComment{}
	for i, wanted := range r.Comments {
		comment := lineComment{Path: wanted.Path, Body: forge.LineBody(r.ID, i+1, wanted, "suggestion")}
		if comment.Line, comment.Side = position(wanted.Last); wanted.First != wanted.Last {
			comment.StartLine, comment.StartSide = position(wanted.First)
		}
		comments = append(comments, comment)
	}
	var posted review
	request := map[string]any{"commit_id": r.Commit, "event": "COMMENT", "body": forge.Signed(r.ID, 0, r.Text), "comments": comments}
	err = c.post(ctx, r.Pull.Repo, fmt.Sprintf("/pulls/%d/reviews", r.Pull.Number), request, &posted)
	if forge.Status(err) == http.StatusUnprocessableEntity && strings.Contains(strings.ToLower(err.Error()), "pending review") {
		return c.reviewInComments(ctx, r, nil)
	}
	return channel.PostedReview{URL: posted.URL}, err
}

func commentsPath(pull channel.Item) string { return fmt.Sprintf("/issues/%d/comments", pull.Number) }

// reviewInComments posts the parts that are not among those said, and returns the URL of the first.
func (c *Channel) reviewInComments(ctx context.Context, r channel.Review, said []comment) (channel.PostedReview, error) {
	var url string
	var bodies []string
	for _, part := range said {
		url, bodies = cmp.Or(url, part.URL), append(bodies, part.Body)
	}
	text := fmt.Sprintf("A review of %s, as a comment, since GitHub takes no review from Earshot now:\n\n%s", r.Commit, r.InText())
	message, earlier := channel.Message{ID: r.ID, Text: text, Retry: true}, func() ([]string, error) { return bodies, nil }
	err := forge.Reply(message, maxComment, earlier, func(body string) error {
		var posted comment
		err := c.post(ctx, r.Pull.Repo, commentsPath(r.Pull), map[string]string{"body": body}, &posted)
		url = cmp.Or(url, posted.URL)
		return err
	})
	return channel.PostedReview{URL: url, AsComment: true}, err
}

func (c *Channel) reviews(ctx context.Context, pull channel.Item) ([]review, error) {
	return list[review](ctx, c, pull.Repo, fmt.Sprintf("/pulls/%d/reviews?per_page=100", pull.Number))
}
