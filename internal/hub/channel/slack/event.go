package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// KindEvent is the kind of whatever is not a message, such as someone joining.
const KindEvent record.Kind = "slack_event"

// A delivery is the payload of the Events API, which Socket Mode carries too.
// The library's own parser is not used, because it refuses unknown types.
type delivery struct {
	Type    string
	EventID string `json:"event_id"`
	Event   json.RawMessage
}

// takeEvent stores one delivery. The receipt is empty for our own echo.
func (c *Channel) takeEvent(ctx context.Context, payload []byte) (channel.Receipt, error) {
	var d delivery
	if err := json.Unmarshal(payload, &d); err != nil {
		return channel.Receipt{}, fmt.Errorf("%w: %w", channel.ErrMalformed, err)
	}
	var outer struct {
		message
		Changed *message `json:"message"`
		// Pins, files and reactions name their conversation in other ways.
		ChannelID string `json:"channel_id"`
		Item      struct{ Channel string }
	}
	// Other events use these names for other shapes. What fits is still filled in.
	_ = json.Unmarshal(d.Event, &outer)
	m := outer.message
	if m.Subtype == "message_changed" && outer.Changed != nil {
		// It has the original's timestamp, and so the original's key.
		m = *outer.Changed
		m.Type, m.Channel, m.ChannelType = outer.Type, outer.Channel, outer.ChannelType
	}
	if !m.isWords() {
		outer.Channel = cmp.Or(outer.Channel, outer.ChannelID, outer.Item.Channel)
		return c.takeOtherEvent(ctx, d, outer.message)
	}
	b, err := c.signIn(ctx)
	if err != nil {
		return channel.Receipt{}, err
	}
	if c.behind.Load() {
		if err := c.checkOrder(ctx, b, m); err != nil {
			return channel.Receipt{}, err
		}
	}
	if m.Type == "app_mention" && m.Files == nil {
		m.Files = c.filesOf(ctx, b, m)
	}
	return c.takeMessage(ctx, b, m)
}

func (c *Channel) takeOtherEvent(ctx context.Context, d delivery, m message) (channel.Receipt, error) {
	what := strings.ReplaceAll(cmp.Or(m.Subtype, m.Type, d.Type, "unknown"), "_", " ")
	event := channel.Event{
		Source: Source, Kind: KindEvent, Author: m.User,
		Thread:  channel.Thread{Key: eventsKey, Title: "Slack events"},
		Summary: "Slack event: " + what,
		Gate:    record.StoreOnly, Why: "not a message",
	}
	if d.EventID != "" {
		event.Key = "event:" + d.EventID
	}
	if m.Channel != "" {
		event.Summary += " in " + m.Channel
	}
	event.Summary = record.Line(event.Summary, record.MaxSummary)
	// This Thread is shared, and deleted words should not be stored anew.
	if !m.isDirect() && m.Subtype != "message_deleted" && !strings.HasPrefix(m.Type, "group_") {
		event.Body = d.Event
	}
	if m.Channel != "" && !m.isDirect() {
		if private, err := c.isPrivate(ctx, m); err != nil {
			return channel.Receipt{}, err
		} else if private {
			event.Thread = unaddressedThread(m.Channel, true)
		}
	}
	return c.hub.Submit(ctx, event)
}

// Receive takes a delivery of the Events API, or a pressed button.
func (c *Channel) Receive(ctx context.Context, header http.Header, body []byte) (any, error) {
	if err := c.verify(ctx, header, body); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		form, err := url.ParseQuery(string(body))
		if err == nil && form.Has("ssl_check") {
			return struct{}{}, nil
		}
		return struct{}{}, c.takePress(ctx, []byte(form.Get("payload")))
	}
	var setup struct{ Type, Challenge string }
	if json.Unmarshal(body, &setup) == nil && setup.Type == "url_verification" {
		return map[string]string{"challenge": setup.Challenge}, nil
	}
	receipt, err := c.takeEvent(ctx, body)
	if receipt.ID == "" {
		return struct{}{}, err
	}
	return receipt, err
}

func (c *Channel) verify(ctx context.Context, header http.Header, body []byte) error {
	if c.cfg.SigningSecret == "" {
		return fmt.Errorf("%w: slack.signing_secret is not set", channel.ErrSignature)
	}
	secret, err := c.resolve(ctx, c.cfg.SigningSecret)
	if err != nil {
		slog.Warn("slack: cannot read slack.signing_secret", "error", err)
		return channel.ErrUnopened
	}
	verifier, err := slackapi.NewSecretsVerifier(header, secret)
	if err != nil || secret == "" {
		return fmt.Errorf("%w: it is missing, or more than five minutes from this machine's clock", channel.ErrSignature)
	}
	if _, err := verifier.Write(body); err != nil || verifier.Ensure() != nil {
		return channel.ErrSignature // the library's error can hold the right signature
	}
	return nil
}
