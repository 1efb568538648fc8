package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/lazy"
)

// maxComment is GitHub's limit, in characters.
const maxComment = 65536

// A reply address is OWNER/REPO and then #NUMBER, #NUMBER/review/COMMENT or @COMMIT.
var address = lazy.Regexp(`^([^#@]+)(?:#(\d+)(?:/review/(\d+))?|@([0-9a-f]+))$`)

// Send posts a message as one comment or more. A review comment is answered in
// its thread, or on the pull request if that thread takes no reply.
func (c *Channel) Send(ctx context.Context, message channel.Message) (channel.Sent, error) {
	to := address().FindStringSubmatch(message.To)
	if to == nil {
		return channel.Sent{}, channel.Permanent{Err: fmt.Errorf("%q is not an address on GitHub", message.To)}
	}
	repo, number, reviewComment, commit := to[1], to[2], to[3], to[4]
	if reviewComment != "" {
		return channel.Sent{}, c.replyInThread(ctx, message, repo, number, reviewComment)
	}
	path := "/issues/" + number + "/comments"
	if commit != "" {
		path = "/commits/" + commit + "/comments"
	}
	return channel.Sent{}, forge.Reply(message, maxComment, c.earlier(ctx, message, repo, path), func(body string) error {
		return c.post(ctx, repo, path, map[string]string{"body": body}, nil)
	})
}

// replyInThread turns to the pull request's own comments once the thread refuses a part. It does with 404 if it
// is gone, and with 422 while the token's owner has a pending review, which is theirs alone to submit or delete.
func (c *Channel) replyInThread(ctx context.Context, message channel.Message, repo, number, id string) error {
	onCode, onPull := "/pulls/"+number+"/comments", "/issues/"+number+"/comments"
	var pointer string
	return forge.Reply(message, maxComment, c.earlier(ctx, message, repo, onCode, onPull), func(body string) error {
		if pointer == "" {
			switch err := c.post(ctx, repo, onCode+"/"+id+"/replies", map[string]string{"body": body}, nil); forge.Status(err) {
			case http.StatusNotFound:
				pointer = "In reply to a review comment that is gone:"
			case http.StatusUnprocessableEntity:
				answered := comment{URL: fmt.Sprintf("%s/%s/pull/%s#discussion_r%s", c.site.root, repo, number, id)}
				_ = c.get(ctx, repo, "/pulls/comments/"+id, &answered) // GitHub's own link is better, but no reason to fail
				pointer = fmt.Sprintf("In reply to [this review comment](%s), whose thread takes no reply from Earshot now:", answered.URL)
			default:
				return err
			}
		}
		marker, text, _ := strings.Cut(body, "\n\n")
		return c.post(ctx, repo, onPull, map[string]string{"body": marker + "\n\n" + pointer + "\n\n" + text}, nil)
	})
}

// earlier gives [forge.Reply] the bodies of our comments in some listings.
func (c *Channel) earlier(ctx context.Context, message channel.Message, repo string, paths ...string) func() ([]string, error) {
	return func() (bodies []string, _ error) {
		for _, path := range paths {
			comments, err := c.ownComments(ctx, repo, path, message.Queued)
			if err != nil {
				return nil, err
			}
			for _, comment := range comments {
				bodies = append(bodies, comment.Body)
			}
		}
		return bodies, nil
	}
}

// ownComments may leave out those from before a time, unless that is zero.
func (c *Channel) ownComments(ctx context.Context, repo, path string, since time.Time) ([]comment, error) {
	if path += "?per_page=100"; !since.IsZero() {
		// A day covers any difference between our clock and GitHub's.
		path += "&since=" + since.Add(-24*time.Hour).UTC().Format(time.RFC3339)
	}
	self, err := c.Login(ctx)
	if err != nil && !forge.IsPermanent(err) && c.auth != nil {
		return nil, err
	}
	comments, err := list[comment](ctx, c, repo, path)
	return slices.DeleteFunc(comments, func(one comment) bool { return self != "" && !strings.EqualFold(one.User.Login, self) }), err
}
