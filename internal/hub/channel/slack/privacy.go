package slack

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
)

const (
	// privateKey, with a conversation's ID, is set while that is known to be private.
	privateKey = Source + ":v1:private:"
	// hiddenKey is set once no private channel's talk is left in shared Threads.
	hiddenKey = Source + ":v1:sorted"
	// eventsKey is the Thread of whatever is not a message.
	eventsKey = Source + ":events"
)

// roomOf returns a conversation's room, which is also the key of its chatter.
func roomOf(conversation string) string { return Source + ":" + conversation }

// isPrivate reports whether a message is for its conversation's members alone. An
// ID does not tell, as private channels begin with C too. What Slack does not
// say to be public counts as private.
func (c *Channel) isPrivate(ctx context.Context, m message) (bool, error) {
	switch {
	case m.ChannelType == "group" || m.ChannelType == "mpim" || m.Subtype == "channel_convert_to_private":
		return true, c.notePrivacy(ctx, m.Channel, true)
	case m.ChannelType == "channel":
		return false, c.notePrivacy(ctx, m.Channel, false)
	}
	short, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	private, err := c.lookUp(short, m.Channel)
	if err != nil {
		slog.Warn("slack: a channel counts as private, as Slack did not say what it is", "channel", m.Channel, "error", err)
		return true, nil
	}
	return private, c.notePrivacy(ctx, m.Channel, private)
}

var errNoAnswer = errors.New("the answer does not describe the conversation")

func (c *Channel) lookUp(ctx context.Context, conversation string) (private bool, err error) {
	b, err := c.signIn(ctx)
	if err != nil {
		return false, err
	}
	info, err := b.api.GetConversationInfoContext(ctx, &slackapi.GetConversationInfoInput{ChannelID: conversation})
	if err != nil {
		return false, err
	}
	if typeOf(*info) == "" {
		return false, errNoAnswer
	}
	return typeOf(*info) != "channel", nil
}

// typeOf gives a conversation's channel_type, as its events have it, or "".
func typeOf(conversation slackapi.Channel) string {
	switch {
	case conversation.IsIM:
		return "im"
	case conversation.IsMpIM:
		return "mpim"
	case conversation.IsPrivate || conversation.IsGroup:
		return "group"
	case conversation.IsChannel:
		return "channel"
	}
	return ""
}

// notePrivacy takes Slack's word on a conversation. Making a channel private hides its
// history there, and so it does here.
func (c *Channel) notePrivacy(ctx context.Context, conversation string, private bool) error {
	was, err := c.hub.Load(ctx, privateKey+conversation)
	switch {
	case err != nil || private == (was != ""):
		return err
	case !private:
		return c.hub.Save(ctx, privateKey+conversation, "")
	}
	err = c.hub.Seclude(ctx, channel.Seclusion{Room: roomOf(conversation), StrayKey: eventsKey, StraySuffix: " in " + conversation})
	if err != nil {
		return err
	}
	return c.hub.Save(ctx, privateKey+conversation, "yes")
}

// hideStoredPrivateTalk asks, once, about every conversation that has shared Threads: they
// may date from when only direct messages were private. Slack finds any public
// channel, so one that it does not find is private or gone.
func (c *Channel) hideStoredPrivateTalk(ctx context.Context) error {
	if done, err := c.hub.Load(ctx, hiddenKey); done != "" || err != nil {
		return err
	}
	keys, err := c.hub.SharedKeys(ctx, Source+":")
	if err != nil {
		return err
	}
	var failures []error
	asked := map[string]bool{}
	for _, key := range keys {
		conversation := strings.Split(key, ":")[1]
		if key == eventsKey || asked[conversation] {
			continue
		}
		asked[conversation] = true
		failures = append(failures, c.pages(ctx, "look up "+conversation, func(string) (string, error) {
			private, err := c.lookUp(ctx, conversation)
			if refusedWith(err, "channel_not_found") {
				private, err = true, nil
			}
			if err != nil {
				return "", err
			}
			return "", c.notePrivacy(ctx, conversation, private)
		}))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return c.hub.Save(ctx, hiddenKey, "yes")
}
