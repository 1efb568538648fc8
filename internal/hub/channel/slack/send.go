package slack

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
)

const (
	// maxPart is the size of a section block, which is the smallest of Slack's limits.
	maxPart = 3000
	// replyMetadata marks each post with the message and the part that it is.
	replyMetadata = "earshot_reply"
)

// An address is a conversation and, unless empty, a thread in it.
type address struct{ channel, thread string }

// String gives the stored form.
func (a address) String() string { return "v1/" + a.channel + "/" + a.thread }

func parseAddress(stored string) (address, error) {
	fields := strings.Split(stored, "/")
	if len(fields) != 3 || fields[0] != "v1" || fields[1] == "" {
		return address{}, channel.Permanent{Err: fmt.Errorf("slack: %q is not a reply address", stored)}
	}
	return address{fields[1], fields[2]}, nil
}

// Send posts those parts of a message that no earlier try has posted.
func (c *Channel) Send(ctx context.Context, message channel.Message) (channel.Sent, error) {
	to, err := parseAddress(message.To)
	if err != nil {
		return channel.Sent{}, err
	}
	b, err := c.signIn(ctx)
	if err != nil {
		return channel.Sent{}, err
	}
	opens := message.Opens && !to.isMember()
	if opens {
		if err := c.notePlace(ctx, to.channel); err != nil {
			return channel.Sent{}, err
		}
	}
	posted := map[string]string{}
	if message.Retry {
		if posted, err = c.postedParts(ctx, b, to, message); err != nil {
			return channel.Sent{}, c.explain("look for an earlier try in "+to.channel, err)
		}
	}
	parts := split(message.Text, maxPart)
	if len(parts) == 0 {
		parts = []string{"(no text)"}
	}
	for i, text := range parts {
		part := strconv.Itoa(i + 1)
		if posted[part] != "" {
			continue
		}
		options := []slackapi.MsgOption{
			slackapi.MsgOptionText(text, false),
			slackapi.MsgOptionParse(false),
			// A preview would make Slack fetch whatever URL a model wrote.
			slackapi.MsgOptionDisableLinkUnfurl(),
			slackapi.MsgOptionDisableMediaUnfurl(),
			slackapi.MsgOptionMetadata(slackapi.SlackMetadata{
				EventType: replyMetadata, EventPayload: map[string]any{"id": message.ID, "part": part},
			}),
		}
		if to.thread != "" {
			options = append(options, slackapi.MsgOptionTS(to.thread))
		}
		if message.Approval != "" && i == len(parts)-1 {
			options = append(options, slackapi.MsgOptionBlocks(section(text), buttons(message.Approval)))
		}
		if _, posted[part], err = b.api.PostMessageContext(ctx, to.channel, options...); err != nil {
			return channel.Sent{}, c.explain("post in "+to.channel, err)
		}
	}
	if !opens {
		return channel.Sent{}, nil
	}
	return channel.Sent{Claims: claims(to.channel, posted)}, nil
}

// postedParts returns the timestamp of each part that an earlier try has posted.
func (c *Channel) postedParts(ctx context.Context, b *bot, to address, message channel.Message) (_ map[string]string, err error) {
	posted := map[string]string{}
	if to.isMember() {
		if to.channel, err = c.directWith(ctx, b, to.channel); to.channel == "" {
			return posted, err
		}
	}
	for cursor := ""; ; {
		page, next, err := b.read(ctx, to, timestamp(message.Queued.Add(-overlap)), cursor)
		if err != nil {
			return nil, err
		}
		for _, h := range page {
			mark := h.Metadata.EventPayload
			if b.wrote(fromHistory(to.channel, h)) && h.Metadata.EventType == replyMetadata && mark["id"] == message.ID {
				posted[fmt.Sprint(mark["part"])] = h.Timestamp
			}
		}
		if cursor = next; cursor == "" {
			return posted, nil
		}
	}
}

// split gives Markdown as Slack's markup, in parts that fit. It cuts before it
// converts, so that no entity or link is cut, and cuts again what then grew.
func split(markdown string, limit int) []string {
	var parts []string
	for _, piece := range channel.Split(markdown, limit) {
		switch text := markup(piece); {
		case len(text) > maxPart:
			parts = append(parts, split(piece, limit/2)...)
		case text != "":
			parts = append(parts, text)
		}
	}
	return parts
}
