package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// KindEvent is the kind of whatever is not a message, such as someone joining.
const KindEvent record.Kind = "slack_event"

// A delivery is the payload of the Events API, which Socket Mode carries too.
// The library's own parser is not used, because it refuses unknown types.
type delivery struct {
	Type    string          `json:"type"`
	EventID string          `json:"event_id"`
	Event   json.RawMessage `json:"event"`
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
