package github

import (
	"context"
	"fmt"
	"net/http"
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
// its thread, or on the pull request if that thread is gone.
func (c *Channel) Send(ctx context.Context, message channel.Message) (channel.Sent, error) {
	to := address().FindStringSubmatch(message.To)
	if to == nil {
		return channel.Sent{}, channel.Permanent{Err: fmt.Errorf("%q is not an address on GitHub", message.To)}
	}
	repo, number, reviewComment, commit := to[1], to[2], to[3], to[4]
	if commit != "" {
		comments := "/commits/" + commit + "/comments"
		return channel.Sent{}, c.reply(ctx, message, repo, comments, comments)
	}
	if reviewComment != "" {
		comments := "/pulls/" + number + "/comments"
		err := c.reply(ctx, message, repo, comments, comments+"/"+reviewComment+"/replies")
		if forge.Status(err) != http.StatusNotFound {
			return channel.Sent{}, err
		}
	}
	comments := "/issues/" + number + "/comments"
	return channel.Sent{}, c.reply(ctx, message, repo, comments, comments)
}

func (c *Channel) reply(ctx context.Context, message channel.Message, repo, listPath, postPath string) error {
	earlier := func() (bodies []string, err error) {
		listPath += "?per_page=100"
		if !message.Queued.IsZero() {
			// A day covers any difference between our clock and GitHub's.
			listPath += "&since=" + message.Queued.Add(-24*time.Hour).UTC().Format(time.RFC3339)
		}
		self, err := c.Login(ctx)
		if err != nil && !forge.IsPermanent(err) && c.auth != nil {
			return nil, err
		}
		comments, err := list[comment](ctx, c, repo, listPath)
		for _, comment := range comments {
			if self == "" || strings.EqualFold(comment.User.Login, self) {
				bodies = append(bodies, comment.Body)
			}
		}
		return bodies, err
	}
	return forge.Reply(message, maxComment, earlier, func(body string) error {
		return c.post(ctx, repo, postPath, map[string]string{"body": body}, nil)
	})
}
