package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
	"golang.org/x/sync/errgroup"

	"earshot/internal/hub/channel"
	"earshot/internal/sleep"
)

const (
	// rereadEvery finds what Slack gave up delivering, and keeps the cursor fresh.
	rereadEvery = 30 * time.Minute
	rereadRetry = time.Minute
)

// Listen holds the Socket Mode connection, if there is an app token, and reads
// the history after each time of deafness. A long catch-up does not hold up
// what is said meanwhile.
func (c *Channel) Listen(ctx context.Context) error {
	c.signedIn.Store(nil)
	if _, err := c.signIn(ctx); err != nil {
		return err
	}
	if _, err := c.cursor(ctx); err != nil {
		return err
	}
	defer c.behind.Store(false)
	due := make(chan struct{}, 1)
	fellBehind := func() {
		c.behind.Store(true)
		select {
		case due <- struct{}{}:
		default:
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	if c.cfg.AppToken == "" {
		fellBehind()
	} else {
		token, err := c.resolve(ctx, c.cfg.AppToken)
		if err != nil {
			return fmt.Errorf("read slack.app_token: %w", err)
		}
		socket := socketmode.New(c.client("", slackapi.OptionAppLevelToken(token)))
		group.Go(func() error { return socketError(socket.RunContext(ctx)) })
		group.Go(func() error { return c.serve(ctx, socket, fellBehind) })
	}
	group.Go(func() error { return c.retryHiding(ctx) })
	group.Go(func() error { return c.catchUpWhenDue(ctx, due) })
	return group.Wait()
}

func socketError(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("slack: open Socket Mode: %w; check that slack.app_token is an app-level token with connections:write", err)
}

// retryHiding runs [Channel.hideStoredPrivateTalk] until it gets through. It holds up no new message.
func (c *Channel) retryHiding(ctx context.Context) error {
	for {
		err := c.hideStoredPrivateTalk(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		slog.Warn("slack: cannot learn which stored talk is private; will try again", "error", err)
		if refusedWith(err, "missing_scope") {
			c.hub.Warn(ctx, Source, errors.New("it does not say which channels are private, so talk that is stored stays shared; "+
				"give the app the scopes channels:read and groups:read"))
		}
		if !sleep.For(ctx, rereadRetry) {
			return ctx.Err()
		}
	}
}

func (c *Channel) catchUpWhenDue(ctx context.Context, due <-chan struct{}) error {
	for wait := rereadEvery; ; {
		if !sleep.On(ctx, due, wait) {
			return ctx.Err()
		}
		wait = rereadEvery
		if err := c.catchUp(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("slack: cannot read missed messages; will try again", "error", err)
			wait = rereadRetry
		}
		c.behind.Store(len(due) > 0)
	}
}

func (c *Channel) serve(ctx context.Context, socket *socketmode.Client, fellBehind func()) error {
	for {
		var event socketmode.Event
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event = <-socket.Events:
		}
		request := event.Request
		switch data := event.Data.(type) {
		case *slackapi.ConnectionErrorEvent:
			// The library would retry for ever, in silence, with the wrong kind of token.
			if _, refused := errors.AsType[slackapi.SlackErrorResponse](data.ErrorObj); refused {
				return socketError(data.ErrorObj)
			}
			slog.Warn("slack: cannot connect; will try again", "error", data.ErrorObj)
		case *socketmode.ErrorBadMessage:
			// To the library, an event of a type that it does not know is bad.
			_ = json.Unmarshal(data.Message, &request)
		}
		switch {
		case request == nil:
		case request.Type == socketmode.RequestTypeHello:
			fellBehind()
		case request.EnvelopeID != "" && c.takeRequest(ctx, request):
			if err := socket.AckCtx(ctx, request.EnvelopeID, nil); err != nil {
				return err
			}
		}
	}
}

// takeRequest reports whether to acknowledge. Slack sends the others again.
func (c *Channel) takeRequest(ctx context.Context, request *socketmode.Request) bool {
	var err error
	if request.Type == socketmode.RequestTypeInteractive {
		err = c.takePress(ctx, request.Payload)
	} else {
		_, err = c.takeEvent(ctx, request.Payload)
	}
	if err != nil && !errors.Is(err, errBehind) && ctx.Err() == nil {
		slog.Warn("slack: an event was not stored", "error", err)
	}
	return err == nil || errors.Is(err, channel.ErrMalformed)
}
