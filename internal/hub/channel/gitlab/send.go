package gitlab

import (
	"context"
	"fmt"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/lazy"
)

// maxNote is GitLab's limit, in characters.
const maxNote = 1_000_000

const projectPattern = `\w[\w.+-]*(?:/\w[\w.+-]*)+`

var (
	projectName = lazy.Regexp(`^` + projectPattern + `$`)
	// A reply address is a project, then !IID, #IID or @COMMIT, then perhaps /discussion/ID.
	address = lazy.Regexp(`^(` + projectPattern + `)([!#@])([0-9a-f]+)(?:/discussion/(\w+))?$`)
)

var collections = map[string]string{"!": "/merge_requests/", "#": "/issues/", "@": "/repository/commits/"}

// Send posts a message as one note or more, in the discussion where it was asked.
func (c *Channel) Send(ctx context.Context, message channel.Message) (channel.Sent, error) {
	to := address().FindStringSubmatch(message.To)
	if to == nil {
		return channel.Sent{}, channel.Permanent{Err: fmt.Errorf("%q is not an address on GitLab", message.To)}
	}
	subject := projectPath(to[1]) + collections[to[2]] + to[3]
	path := subject + "/notes"
	if discussion := to[4]; discussion != "" {
		path = subject + "/discussions/" + discussion + "/notes"
	} else if to[2] == "@" {
		path = subject + "/discussions"
	}
	return channel.Sent{}, forge.Reply(message, maxNote,
		func() ([]string, error) { return c.ownNotes(ctx, subject) },
		func(body string) error { return c.post(ctx, path, "body", body) })
}

// maxPages covers the 5,000 notes that GitLab allows on one subject.
const maxPages = 50

func (c *Channel) ownNotes(ctx context.Context, subject string) (bodies []string, err error) {
	self, err := c.Login(ctx)
	if err != nil {
		return nil, err
	}
	path := subject + "/discussions?per_page=100"
	for page := 0; page < maxPages && path != ""; page++ {
		var discussions []struct {
			Notes []struct {
				Body   string
				Author user
			}
		}
		answer, err := c.call(ctx, forge.Request{Path: path}, &discussions)
		if err != nil {
			return nil, err
		}
		for _, discussion := range discussions {
			for _, note := range discussion.Notes {
				if strings.EqualFold(note.Author.Username, self) {
					bodies = append(bodies, note.Body)
				}
			}
		}
		path = answer.Next
	}
	return bodies, nil
}
