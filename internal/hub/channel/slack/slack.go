// Package slack connects the hub to one Slack workspace.
//
// [New] makes a channel that hears by Socket Mode, the Events API or both, and
// reads the history for what it missed. However a message arrives, and however
// often, it is one Trigger, stored before Slack is told so.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
)

// quickCall bounds a call that is made while Slack waits, for three seconds, for
// an acknowledgement.
const quickCall = 2 * time.Second

// Channel implements [channel.Hook], [channel.Listener] and [channel.Sender].
type Channel struct {
	cfg     Config
	hub     channel.Hub
	resolve channel.Resolver

	signedIn atomic.Pointer[bot]
	// behind is set while messages from a time of deafness are being read.
	behind atomic.Bool
}

// A bot is the Web API, signed in, and who it is signed in as.
type bot struct {
	api  *slackapi.Client
	self *slackapi.AuthTestResponse
	hub  channel.Hub
}

// New makes the channel. It does not reach Slack until it is used.
func New(cfg Config, hub channel.Hub, resolve channel.Resolver) (*Channel, error) {
	return &Channel{cfg: cfg, hub: hub, resolve: resolve}, nil
}

func (c *Channel) client(botToken string, options ...slackapi.Option) *slackapi.Client {
	base := strings.TrimSuffix(cmp.Or(c.cfg.APIURL, slackapi.APIURL), "/") + "/"
	return slackapi.New(botToken, append(options,
		slackapi.OptionAPIURL(base),
		slackapi.OptionHTTPClient(&http.Client{
			Timeout: 30 * time.Second,
			// The token is in the form, which a redirect would carry along.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}))...)
}

func (c *Channel) signIn(ctx context.Context) (*bot, error) {
	if b := c.signedIn.Load(); b != nil {
		return b, nil
	}
	token, err := c.resolve(ctx, c.cfg.BotToken)
	if err != nil {
		return nil, fmt.Errorf("read slack.bot_token: %w", err)
	}
	b := &bot{api: c.client(token), hub: c.hub}
	if b.self, err = b.api.AuthTestContext(ctx); err != nil {
		return nil, c.explain("sign in", err)
	}
	c.signedIn.Store(b)
	return b, nil
}

// explain turns a Web API failure into the error that the outbox acts on.
func (c *Channel) explain(doing string, err error) error {
	if limited, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		return channel.RateLimited{Wait: max(limited.RetryAfter, time.Second)}
	}
	err = fmt.Errorf("slack: %s: %w", doing, err)
	refusal, ok := errors.AsType[slackapi.SlackErrorResponse](err)
	passing := []string{"internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required"}
	if !ok || slices.Contains(passing, refusal.Err) {
		return err
	}
	switch refusal.Err {
	case "ratelimited", "rate_limited":
		return channel.RateLimited{Wait: 30 * time.Second}
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive":
		c.signedIn.Store(nil) // the reference may lead to a new token by the next call
		err = fmt.Errorf("%w; check slack.bot_token", err)
	case "not_allowed_token_type":
		c.signedIn.Store(nil)
		err = fmt.Errorf("%w; slack.bot_token must be the Bot User OAuth Token, not the app-level one", err)
	case "not_in_channel", "channel_not_found":
		err = fmt.Errorf("%w; invite the app to the channel", err)
	case "missing_scope":
		err = fmt.Errorf("%w; give the app the scope %s and reinstall it", err, refusal.Needed)
	}
	return channel.Permanent{Err: err}
}
