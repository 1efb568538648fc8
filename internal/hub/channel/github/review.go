package github

import (
	"cmp"
	"context"
	"fmt"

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

// Review posts a review in one request, which GitHub takes whole or not at all.
func (c *Channel) Review(ctx context.Context, r channel.Review) (string, error) {
	earlier, err := c.reviews(ctx, r.Pull)
	if err != nil {
		return "", err
	}
	in := c.within(ctx, r.Pull.Repo)
	for _, v := range earlier {
		if in.isTry(v.User, v.Body, r.ID) {
			return cmp.Or(v.URL, r.Pull.URL), nil
		}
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
	return posted.URL, err
}

func (c *Channel) reviews(ctx context.Context, pull channel.Item) ([]review, error) {
	return list[review](ctx, c, pull.Repo, fmt.Sprintf("/pulls/%d/reviews?per_page=100", pull.Number))
}
