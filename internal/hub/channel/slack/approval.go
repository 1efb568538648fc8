package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// The IDs of the two buttons, whose value is the approval's ID.
const (
	actionApprove = "earshot_approve"
	actionDeny    = "earshot_deny"
)

// section is verbatim, or Slack would make a mention of a plain @here.
func section(text string) slackapi.Block {
	return slackapi.NewSectionBlock(&slackapi.TextBlockObject{Type: slackapi.MarkdownType, Text: text, Verbatim: true}, nil, nil)
}

func buttons(approval string) slackapi.Block {
	button := func(action, label string, style slackapi.Style) slackapi.BlockElement {
		text := &slackapi.TextBlockObject{Type: slackapi.PlainTextType, Text: label}
		return slackapi.NewButtonBlockElement(action, approval, text).WithStyle(style)
	}
	return slackapi.NewActionBlock("",
		button(actionApprove, "Approve", slackapi.StylePrimary), button(actionDeny, "Deny", slackapi.StyleDanger))
}

// A press is an interactive payload.
type press struct {
	User    struct{ ID string }
	Channel struct{ ID string }
	Message message
	Actions []struct {
		ID    string `json:"action_id"`
		Value string
	}
}

// takePress passes a verdict to the hub, which alone knows who may give one.
func (c *Channel) takePress(ctx context.Context, payload []byte) error {
	var p press
	if err := json.Unmarshal(payload, &p); err != nil {
		return fmt.Errorf("%w: neither an event nor a form with a payload: %w", channel.ErrMalformed, err)
	}
	for _, action := range p.Actions {
		if action.ID != actionApprove && action.ID != actionDeny {
			continue
		}
		approve := action.ID == actionApprove
		refusal := c.hub.Answer(ctx, Source, p.User.ID, action.Value, approve)
		if err := c.showOutcome(ctx, p, approve, refusal); err != nil {
			slog.Warn("slack: cannot show the outcome of a button", "approval", action.Value, "error", err)
		}
	}
	return nil
}

// showOutcome tells a refused presser why, or puts the verdict in the buttons' place.
func (c *Channel) showOutcome(ctx context.Context, p press, approve bool, refusal error) error {
	ctx, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	b, err := c.signIn(ctx)
	if err != nil {
		return err
	}
	if refusal != nil {
		options := []slackapi.MsgOption{slackapi.MsgOptionText("That did not count: "+refusal.Error(), true)}
		if p.Message.isReply() {
			options = append(options, slackapi.MsgOptionTS(p.Message.ThreadTS))
		}
		_, err := b.api.PostEphemeralContext(ctx, p.Channel.ID, p.User.ID, options...)
		return err
	}
	verdict := "Denied"
	if approve {
		verdict = "Approved"
	}
	_, _, _, err = b.api.UpdateMessageContext(ctx, p.Channel.ID, p.Message.TS,
		slackapi.MsgOptionText(p.Message.Text, false),
		slackapi.MsgOptionParse(false),
		slackapi.MsgOptionBlocks(section(record.Head(p.Message.Text, maxPart)), section(verdict+" by <@"+p.User.ID+">.")))
	return err
}
