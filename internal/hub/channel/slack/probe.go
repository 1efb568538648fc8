package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
)

// scopes are those of the manifest in docs/slack.md.
var scopes = []struct {
	name, purpose string
	needed        bool
}{
	{"app_mentions:read", "hear mentions", true},
	{"chat:write", "answer", true},
	{"channels:history", "hear public channels", true},
	{"channels:read", "tell public channels from private ones", true},
	{"groups:history", "hear private channels", true},
	{"groups:read", "tell private channels from public ones", true},
	{"im:history", "hear direct messages", true},
	{"im:read", "find missed direct messages", true},
	{"mpim:history", "hear group messages", false},
	{"mpim:read", "find missed group messages", false},
	{"files:read", "read attached files", false},
	{"users:read", "list the workspace's members", false},
}

// Probes implements [channel.Prober].
func (c *Channel) Probes() []channel.Probe { return []channel.Probe{{Try: c.try}} }

func (c *Channel) try(ctx context.Context, found *channel.Finding) error {
	var ways []string
	if c.cfg.AppToken != "" {
		ways = append(ways, "Socket Mode")
		if err := c.tryAppToken(ctx); err != nil {
			found.Fault("%v", err)
		}
	}
	if c.cfg.SigningSecret != "" {
		ways = append(ways, "the Events API, whose signing secret only a delivery can prove")
		if err := c.trySigningSecret(ctx); err != nil {
			found.Fault("%v", err)
		}
	}
	b, err := c.signIn(ctx)
	if err != nil {
		return err
	}
	if b.self.BotID == "" {
		return errors.New("slack.bot_token is a person's token; use the app's Bot User OAuth Token")
	}
	found.Summary = fmt.Sprintf("acts as @%s in %s, and hears by %s", b.self.User, b.self.Team, strings.Join(ways, " and "))
	granted := strings.Fields(strings.ReplaceAll(b.self.Header.Get("X-OAuth-Scopes"), ",", " "))
	if len(granted) == 0 {
		found.Doubt("The answer names no scopes, so none was checked. Compare the app's with those in docs/slack.md.")
		return nil
	}
	for _, scope := range scopes {
		note := found.Doubt
		if scope.needed {
			note = found.Fault
		}
		if !slices.Contains(granted, scope.name) {
			note("To %s, give the app the scope %s and reinstall it.", scope.purpose, scope.name)
		}
	}
	return nil
}

// tryAppToken asks for a socket's address and leaves it unused: an open one would take events from a running hub.
func (c *Channel) tryAppToken(ctx context.Context) error {
	token, err := c.resolve(ctx, c.cfg.AppToken)
	if err != nil {
		return fmt.Errorf("read slack.app_token: %w", err)
	}
	if _, _, err := c.client("", slackapi.OptionAppLevelToken(token)).StartSocketModeContext(ctx); err != nil {
		return socketError(err)
	}
	return nil
}

func (c *Channel) trySigningSecret(ctx context.Context) error {
	secret, err := c.resolve(ctx, c.cfg.SigningSecret)
	if err != nil {
		return fmt.Errorf("read slack.signing_secret: %w", err)
	}
	if strings.HasPrefix(secret, "xox") || strings.HasPrefix(secret, "xapp-") {
		return errors.New("slack.signing_secret is a token; use the Signing Secret under the app's Basic Information")
	}
	return nil
}

// Reach implements [channel.Reacher].
func (c *Channel) Reach(ctx context.Context, stored string) error {
	to, err := parseAddress(stored)
	if err != nil {
		return err
	}
	b, err := c.signIn(ctx)
	if err != nil {
		return err
	}
	if to.isMember() {
		return c.reachPerson(ctx, b, to.channel)
	}
	info, err := b.api.GetConversationInfoContext(ctx, &slackapi.GetConversationInfoInput{ChannelID: to.channel})
	switch {
	case err != nil:
		return c.explain("look up "+to.channel, err)
	case info.IsArchived:
		return fmt.Errorf("#%s is archived; bring it back, or name another channel", info.Name)
	case !info.IsMember && !info.IsIM:
		return fmt.Errorf("the app is not in #%s; type /invite @%s there", info.Name, b.self.User)
	}
	return nil
}

func (c *Channel) reachPerson(ctx context.Context, b *bot, id string) error {
	person, err := b.api.GetUserInfoContext(ctx, id)
	switch {
	case refusedWith(err, "missing_scope"):
		return nil // writing to a person does not need it
	case refusedWith(err, "user_not_found") || err == nil && person.Deleted:
		return fmt.Errorf(`%s is no active member; take the ID from "Copy member ID" in their profile`, id)
	case err != nil:
		return c.explain("look up "+id, err)
	}
	return nil
}
