package slack

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// KindContext is the kind of a message that preceded the first mention in a thread.
const KindContext record.Kind = "context"

const (
	maxTitle   = 80
	maxContext = 10
)

// A message is what we read of a Slack message, live or from the history.
type message struct {
	Type, Subtype, Channel, TS, User, Text string

	ChannelType string `json:"channel_type"`
	ThreadTS    string `json:"thread_ts"`
	BotID       string `json:"bot_id"`
	Files       []file
	Attachments []attachment
}

// An attachment is a shared message, a link's preview or the whole of an alert.
type attachment struct{ Title, Text, Fallback string }

func fromHistory(conversation string, h slackapi.Message) message {
	m := message{
		Type: "message", Subtype: h.SubType, Channel: conversation, TS: h.Timestamp,
		ThreadTS: h.ThreadTimestamp, User: h.User, BotID: h.BotID, Text: h.Text,
	}
	for _, f := range h.Files {
		m.Files = append(m.Files, fileOf(f))
	}
	for _, a := range h.Attachments {
		m.Attachments = append(m.Attachments, attachment{a.Title, a.Text, a.Fallback})
	}
	return m
}

func (m message) isWords() bool {
	return (m.Type == "message" || m.Type == "app_mention") && m.Channel != "" && m.TS != "" &&
		slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message", "bot_message"}, m.Subtype)
}

// isDirect goes by the ID, since not every event names its channel's type.
func (m message) isDirect() bool { return strings.HasPrefix(m.Channel, "D") }
func (m message) isReply() bool  { return m.ThreadTS != "" && m.ThreadTS != m.TS }
func (m message) root() string   { return cmp.Or(m.ThreadTS, m.TS) }
func (m message) author() string { return cmp.Or(m.User, m.BotID) }

func (m message) key() string       { return "message:" + m.Channel + ":" + m.TS }
func (m message) threadKey() string { return roomOf(m.Channel) + ":" + m.root() }

func (b *bot) wrote(m message) bool {
	return m.User == b.self.UserID || m.BotID != "" && m.BotID == b.self.BotID
}

// isMentioned reads the text, not the event's type: a mention comes as two
// events, in either order, and both must mean the same.
func (b *bot) isMentioned(m message) bool {
	return strings.Contains(m.Text, "<@"+b.self.UserID+">") || strings.Contains(m.Text, "<@"+b.self.UserID+"|")
}

// takeMessage decides where a message belongs and what it deserves, and stores it.
func (c *Channel) takeMessage(ctx context.Context, b *bot, m message) (channel.Receipt, error) {
	if b.wrote(m) {
		return channel.Receipt{}, nil
	}
	event := c.describe(b, m)
	if m.isDirect() {
		event.Thread = channel.Thread{Key: Source + ":" + m.Channel, Title: "Slack direct messages", General: true, Private: true}
		// A post to a person knows their ID, and not their conversation's.
		event.Thread.Prefer, event.Thread.Claims = []string{roomOf(m.author())}, []string{roomOf(m.author()), event.Thread.Key}
		event.Gate, event.Why = record.Wake, "a direct message"
		event.ReplyTo = address{m.Channel, ""}.String()
		if m.isReply() {
			event.ReplyTo = address{m.Channel, m.ThreadTS}.String()
		}
		return c.hub.Submit(ctx, event)
	}

	followed, err := c.hub.Knows(ctx, m.threadKey())
	if err != nil {
		return channel.Receipt{}, err
	}
	private, err := c.isPrivate(ctx, m)
	if err != nil {
		return channel.Receipt{}, err
	}
	mentioned := b.isMentioned(m)
	switch {
	case mentioned:
		event.Gate, event.Why = record.Wake, "a mention"
	case followed && m.isReply() && m.BotID == "":
		event.Gate, event.Why = record.Wake, "a reply in a followed thread"
	case followed:
		event.Gate, event.Why = record.Tell, "not a person's reply"
	default:
		event.Gate, event.Why = record.StoreOnly, "not addressed to us"
	}
	// A thread is followed once it has a Thread, so only someone trusted may make one.
	if !followed && (!mentioned || !c.hub.Trusts(Source, event.Author)) {
		event.Thread = unaddressedThread(m.Channel, private)
		return c.hub.Submit(ctx, event)
	}
	event.Thread = channel.Thread{Key: m.threadKey(), Title: record.Line(event.Summary, maxTitle)}
	if private {
		event.Thread.Room = roomOf(m.Channel)
	}
	event.ReplyTo = address{m.Channel, m.root()}.String()
	if !followed {
		if err := c.join(ctx, b, m, &event); err != nil {
			return channel.Receipt{}, err
		}
	}
	return c.hub.Submit(ctx, event)
}

// unaddressedThread is the Thread of what is not addressed to us. A private one has a key
// of its own, since a public channel counts as private while Slack does not say.
func unaddressedThread(conversation string, private bool) channel.Thread {
	thread := channel.Thread{Key: roomOf(conversation), Title: "Slack channel " + conversation}
	if private {
		thread.Key, thread.Room = thread.Key+":private", roomOf(conversation)
	}
	return thread
}

// join readies the Thread for the first mention in a Slack thread. "Look at
// this" means nothing alone, so the messages above it are copied in, each under
// its own author, whose trust it keeps.
func (c *Channel) join(ctx context.Context, b *bot, mention message, event *channel.Event) error {
	if !mention.isReply() {
		return nil
	}
	if seen, err := c.hub.Seen(ctx, Source, event.Key); err != nil || seen {
		return err // an edit of what was stored as chatter
	}
	short, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	above, _, _, err := b.api.GetConversationRepliesContext(short, &slackapi.GetConversationRepliesParameters{
		ChannelID: mention.Channel, Timestamp: mention.ThreadTS, Latest: mention.TS, Limit: pageSize,
	})
	if err != nil {
		slog.Warn("slack: a mention is stored without the thread above it", "channel", mention.Channel, "error", err)
		return nil
	}
	for i, h := range above {
		m := fromHistory(mention.Channel, h)
		if i > 0 && i < len(above)-maxContext || !m.isWords() || m.TS >= mention.TS {
			continue
		}
		earlier := c.describe(b, m)
		earlier.Kind, earlier.Key = KindContext, "context:"+earlier.Key
		earlier.Gate, earlier.Why = record.Tell, "said before the first mention"
		earlier.Thread = event.Thread
		earlier.Thread.Author = event.Author // who wrote the title
		if _, err := c.hub.Submit(ctx, earlier); err != nil {
			return err
		}
	}
	return nil
}

var errBehind = errors.New("slack: still reading missed messages; deliver this one again")

// checkOrder puts off a live reply in an unknown thread, whose mention may be
// among the missed messages. Stored now, it would be chatter for good.
func (c *Channel) checkOrder(ctx context.Context, b *bot, m message) error {
	if !m.isReply() || m.isDirect() || b.wrote(m) || b.isMentioned(m) {
		return nil
	}
	if followed, err := c.hub.Knows(ctx, m.threadKey()); err != nil || followed {
		return err
	}
	return errBehind
}

// describe gives the parts of an event that depend on the message alone.
func (c *Channel) describe(b *bot, m message) channel.Event {
	var extras, names []string
	var uploads []channel.Upload
	for _, f := range m.Files {
		uploads, names = append(uploads, f.upload()), append(names, "File: "+f.upload().Name)
	}
	for _, a := range m.Attachments {
		extras = append(extras, b.plain(cmp.Or(strings.TrimSpace(a.Title+"\n"+a.Text), a.Fallback)))
	}
	text, rest := b.plain(m.Text), strings.TrimSpace(strings.Join(extras, "\n\n"))
	event := channel.Event{
		Source: Source, Kind: record.KindMessage, Author: m.author(),
		Key:     m.key(),
		Summary: channel.Line(c.hub, cmp.Or(text, rest, strings.Join(names, ", "), "A Slack message with no text"), record.MaxSummary),
		Text:    text,
		Uploads: uploads,
		URL:     b.self.URL + "archives/" + m.Channel + "/p" + strings.ReplaceAll(m.TS, ".", ""),
	}
	if m.isReply() {
		event.URL += "?thread_ts=" + m.ThreadTS
	}
	if rest != "" {
		event.Body = []byte(strings.TrimSpace(text + "\n\n" + rest))
	}
	return event
}

// plain undoes Slack's markup for links, mentions and entities.
func (b *bot) plain(text string) string {
	// "@earshot do this" reads best without the name, unless that is all there is.
	if rest, ok := strings.CutPrefix(text, "<@"+b.self.UserID+">"); ok {
		text = cmp.Or(strings.TrimLeft(rest, " :,\n"), text)
	}
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "<")
		inside, after, closed := strings.Cut(rest, ">")
		if !closed {
			break
		}
		out.WriteString(before + b.plainTag(inside))
		text = after
	}
	return strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(strings.TrimSpace(out.String() + text))
}

func (b *bot) plainTag(tag string) string {
	target, label, _ := strings.Cut(tag, "|")
	switch {
	case target == "@"+b.self.UserID:
		return "@" + b.self.User
	case strings.HasPrefix(target, "@") && (label == "" || b.hub.Name(Source, target[1:]) != target[1:]):
		return "@" + b.hub.Name(Source, target[1:])
	case strings.HasPrefix(target, "!"):
		return cmp.Or(label, "@"+target[1:])
	case label == "":
		return target
	case strings.HasPrefix(target, "@"), strings.HasPrefix(target, "#"):
		return target[:1] + label
	case strings.HasSuffix(target, "//"+label), target == "mailto:"+label, target == label:
		return label // Slack made the link, from a name such as main.py
	}
	return label + " (" + target + ")"
}
