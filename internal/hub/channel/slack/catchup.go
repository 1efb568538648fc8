package slack

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
	"earshot/internal/sleep"
)

const (
	// cursorKey holds a Slack timestamp. Everything before it has been read.
	cursorKey = Source + ":v1:read-until"
	// overlap allows for a difference between Slack's clock and ours.
	overlap = 2 * time.Minute

	pageSize = 200
	// The history lists no replies, only their parents. So it is read past the
	// cursor, this far back and for this many messages, for threads that grew.
	lookBack   = 30 * 24 * time.Hour
	maxParents = 1000
)

// timestamp writes a time as Slack does. Such strings sort in order of time.
func timestamp(t time.Time) string {
	return fmt.Sprintf("%010d.%06d", max(t.Unix(), 0), t.Nanosecond()/1000)
}

// cursor starts at the present, so that a first start replays nothing.
func (c *Channel) cursor(ctx context.Context) (string, error) {
	since, err := c.hub.Load(ctx, cursorKey)
	if err != nil || since != "" {
		return since, err
	}
	since = timestamp(time.Now())
	return since, c.hub.Save(ctx, cursorKey, since)
}

// catchUp stores what was said since the cursor, wherever the app is a member.
// Live events never move the cursor, which would skip the gap before them.
func (c *Channel) catchUp(ctx context.Context) error {
	b, err := c.signIn(ctx)
	if err != nil {
		return err
	}
	since, err := c.cursor(ctx)
	if err != nil {
		return err
	}
	started := time.Now()
	conversations, err := c.conversations(ctx, b, "public_channel", "private_channel", "im", "mpim")
	if refusedWith(err, "missing_scope") {
		// An app need not be in group messages.
		conversations, err = c.conversations(ctx, b, "public_channel", "private_channel", "im")
	}
	if err != nil {
		return err
	}
	var failures []error
	for _, conversation := range conversations {
		failures = append(failures, skipRefusal(c.catchUpOn(ctx, b, conversation, since)))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return c.hub.Save(ctx, cursorKey, max(since, timestamp(started.Add(-overlap))))
}

func (c *Channel) conversations(ctx context.Context, b *bot, types ...string) (all []slackapi.Channel, err error) {
	err = c.pages(ctx, "list conversations", func(cursor string) (string, error) {
		page, next, err := b.api.GetConversationsForUserContext(ctx, &slackapi.GetConversationsForUserParameters{
			Types: types, ExcludeArchived: true, Limit: pageSize, Cursor: cursor,
		})
		all = append(all, page...)
		return next, err
	})
	return all, err
}

func refusedWith(err error, codes ...string) bool {
	refusal, ok := errors.AsType[slackapi.SlackErrorResponse](err)
	return ok && slices.Contains(codes, refusal.Err)
}

// skipRefusal keeps what can never be read from holding the cursor back.
func skipRefusal(err error) error {
	if refusedWith(err, "channel_not_found", "not_in_channel", "thread_not_found", "missing_scope") {
		slog.Warn("slack: skipped some history", "error", err)
		return nil
	}
	return err
}

func (c *Channel) catchUpOn(ctx context.Context, b *bot, listed slackapi.Channel, since string) error {
	conversation := listed.ID
	if kind := typeOf(listed); kind == "group" || kind == "mpim" {
		if err := c.notePrivacy(ctx, conversation, true); err != nil {
			return err
		}
	}
	var missed []message
	keep := func(h slackapi.Message) {
		if m := fromHistory(conversation, h); m.TS > since && m.isWords() {
			m.ChannelType = typeOf(listed)
			missed = append(missed, m)
		}
	}
	var grown []string
	older, oldest := 0, min(since, timestamp(time.Now().Add(-lookBack)))
	err := c.pages(ctx, "read "+conversation, func(cursor string) (string, error) {
		page, err := b.api.GetConversationHistoryContext(ctx, &slackapi.GetConversationHistoryParameters{
			ChannelID: conversation, Oldest: oldest, Limit: pageSize, Cursor: cursor,
			// With only the oldest given, Slack would start at that end.
			Latest: timestamp(time.Now().Add(time.Hour)),
		})
		if err != nil {
			return "", err
		}
		for _, h := range page.Messages {
			keep(h)
			if h.LatestReply > since {
				grown = append(grown, h.Timestamp)
			}
			if h.Timestamp <= since {
				older++
			}
		}
		if older >= maxParents {
			return "", nil
		}
		return page.ResponseMetaData.NextCursor, nil
	})
	if err != nil {
		return err
	}
	for _, root := range grown {
		err := c.pages(ctx, "read a thread in "+conversation, func(cursor string) (string, error) {
			page, next, err := b.read(ctx, address{conversation, root}, since, cursor)
			for _, h := range page {
				keep(h)
			}
			return next, err
		})
		if err := skipRefusal(err); err != nil {
			return err
		}
	}
	// In order, a mention comes before the replies that it makes worth hearing.
	slices.SortFunc(missed, func(a, b message) int { return strings.Compare(a.TS, b.TS) })
	for _, m := range slices.CompactFunc(missed, func(a, b message) bool { return a.TS == b.TS }) {
		if _, err := c.takeMessage(ctx, b, m); err != nil {
			return err
		}
	}
	return nil
}

// pages calls fetch with each cursor that it returns, and waits out rate limits.
func (c *Channel) pages(ctx context.Context, doing string, fetch func(cursor string) (next string, err error)) error {
	for cursor := ""; ; {
		next, err := fetch(cursor)
		if err == nil {
			if cursor = next; cursor == "" {
				return nil
			}
			continue
		}
		err = c.explain(doing, err)
		limited, ok := errors.AsType[channel.RateLimited](err)
		if !ok {
			return err
		}
		if !sleep.For(ctx, limited.Wait) {
			return ctx.Err()
		}
	}
}

// read gives one page of what was posted at an address after a timestamp.
func (b *bot) read(ctx context.Context, at address, since, cursor string) (page []slackapi.Message, next string, err error) {
	if at.thread != "" {
		page, _, next, err = b.api.GetConversationRepliesContext(ctx, &slackapi.GetConversationRepliesParameters{
			ChannelID: at.channel, Timestamp: at.thread, Oldest: since, Limit: pageSize, Cursor: cursor, IncludeAllMetadata: true,
		})
		return page, next, err
	}
	history, err := b.api.GetConversationHistoryContext(ctx, &slackapi.GetConversationHistoryParameters{
		ChannelID: at.channel, Oldest: since, Limit: pageSize, Cursor: cursor, IncludeAllMetadata: true,
	})
	if err != nil {
		return nil, "", err
	}
	return history.Messages, history.ResponseMetaData.NextCursor, nil
}
