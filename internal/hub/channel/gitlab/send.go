package gitlab

import (
	"context"
	"fmt"
	"strings"
	"time"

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

// maxNotes is what GitLab allows on one subject.
const maxNotes = 5000

// A note is a comment as the API has it.
type note struct {
	ID                                       int64
	Body                                     string
	Author                                   user
	Created                                  time.Time `json:"created_at"`
	System, Internal, Confidential, Resolved bool
	Position                                 position

	discussion string
	// ours says that Earshot wrote it.
	ours bool
}

// notes returns those on an issue, a merge request or a commit, a discussion at a time.
func (c *Channel) notes(ctx context.Context, subject string) (all []note, err error) {
	self, err := c.Login(ctx)
	if err != nil {
		return nil, err
	}
	type discussion struct {
		ID    string
		Notes []note
	}
	discussions, err := list[discussion](ctx, c, subject+"/discussions?per_page=100", maxNotes)
	for _, d := range discussions {
		for _, n := range d.Notes {
			n.discussion, n.ours = d.ID, strings.EqualFold(n.Author.Username, self) && forge.Marked(n.Body)
			all = append(all, n)
		}
	}
	return all, err
}

func (c *Channel) ownNotes(ctx context.Context, subject string) (bodies []string, err error) {
	all, err := c.notes(ctx, subject)
	for _, n := range all {
		if n.ours {
			bodies = append(bodies, n.Body)
		}
	}
	return bodies, err
}
