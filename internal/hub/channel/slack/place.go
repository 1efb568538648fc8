package slack

import (
	"context"
	"errors"
	"strings"

	"earshot/internal/config"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

var placeID = lazy.Regexp(`^[CGUW][A-Z0-9]+$`)

// target posts in a channel, outside any thread, or in a member's direct messages.
func target(cfg *config.Config, id string) (config.Target, error) {
	if !placeID().MatchString(id) {
		return config.Target{}, errors.New(`must be a channel's ID, such as "C0123ABCD", or a member's, such as "U0123ABCD"`)
	}
	if config.SectionOf[Config](cfg).BotToken == "" {
		return config.Target{}, errors.New("needs the [slack] section")
	}
	to := address{channel: id}
	found := config.Target{To: record.Address{To: to.String()}, Name: id, Key: roomOf(id), Direct: to.isMember(), Running: to.isMember()}
	if !to.isMember() {
		found.PrivateIf = privateKey + id
	}
	return found, nil
}

// isMember holds for an address that has a member's ID in place of a conversation's. Slack takes that for a post alone.
func (a address) isMember() bool {
	return strings.HasPrefix(a.channel, "U") || strings.HasPrefix(a.channel, "W")
}

// directWith returns the conversation with a member, or "" if there has been none.
func (c *Channel) directWith(ctx context.Context, b *bot, member string) (string, error) {
	all, err := c.conversations(ctx, b, "im")
	for _, conversation := range all {
		if conversation.User == member {
			return conversation.ID, nil
		}
	}
	return "", err
}

// claims returns the keys under which answers to posts outside any thread will come.
func claims(conversation string, posted map[string]string) (keys []string) {
	for _, ts := range posted {
		keys = append(keys, message{Channel: conversation, TS: ts}.threadKey())
	}
	return keys
}

// notePlace asks what a channel is before a post opens a Thread in it. If it turns out to be private, so does that Thread.
func (c *Channel) notePlace(ctx context.Context, conversation string) error {
	_, err := c.isPrivate(ctx, message{Channel: conversation})
	return err
}
