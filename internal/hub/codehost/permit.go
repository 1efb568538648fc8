package codehost

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// permit comes before every write. A marked agent needs a person's approval of the action, unless that is exempt.
func (a *asker) permit(ctx context.Context, action string, exempt bool) error {
	switch {
	case a.worker.Agreement.Awaited():
		return record.Forbidden("not done: your plan has to be agreed first")
	case exempt:
		return nil
	}
	return a.call.NeedApproval(ctx, action)
}

// permitWords is [asker.permit] for a post in a Thread, or at an address.
func (a *asker) permitWords(ctx context.Context, q quoted, threadID string, to record.Address, action string, exempt bool) error {
	r := a.DB.Read(ctx)
	if err := a.checkPrivate(r, q); err != nil {
		return err
	}
	sent, err := outbox.SentLately(r, threadID, to)
	if err != nil {
		return err
	}
	if limit := a.Config.Now().Limits.RepliesPerThread; sent >= limit {
		return record.Refuse(record.ErrTooMany, "not posted: Earshot may post there %d times in an hour (replies_per_thread); say so", limit)
	}
	return a.permit(ctx, action, exempt)
}

// isOwn reports whether an item is the very one that the asker was asked to work on.
func (a *asker) isOwn(r store.Reader, t target) (bool, error) {
	id, err := store.FindThread(r, t.Thread.Key)
	if err != nil || !slices.ContainsFunc(a.threads, func(own record.Thread) bool { return own.ID == id }) {
		return false, err
	}
	if !a.worker.SecondHand || id == a.worker.ThreadID {
		return true, nil
	}
	// Whoever started it had read outside content, so it takes a person to have named the item.
	number := regexp.MustCompile(`\b` + strconv.Itoa(t.Number) + `\b`)
	return a.wasTold(r, number.MatchString)
}

// wasTold reports whether a person's words to the asker, of late, pass a test.
func (a *asker) wasTold(r store.Reader, says func(text string) bool) (bool, error) {
	told, err := a.told(r)
	if err != nil {
		return false, err
	}
	for _, t := range told {
		if text, err := store.Text(r, t); err != nil || says(t.Summary+"\n"+text) {
			return err == nil, err
		}
	}
	return false, nil
}

// told returns the latest messages that people have sent the asker, newest first.
func (a *asker) told(r store.Reader) (messages []record.Trigger, _ error) {
	open, err := mailbox.Undecided(r, a.ID)
	if err != nil {
		return nil, err
	}
	slices.Reverse(open)
	dealtWith, err := mailbox.Asks(r, a.ID, "", 20)
	for _, e := range append(open, dealtWith...) {
		if e.Kind == record.KindMessage && !e.Outside && !e.SecondHand && !e.Forgotten {
			messages = append(messages, e.Trigger)
		}
	}
	return messages, err
}

// quoted is the argument of a tool that puts an agent's own words on the host.
type quoted struct {
	Quote string `json:"quote,omitempty" doc:"Only in a private conversation: the person's own words that ask for this to be posted."`
}

// checkPrivate keeps the words of a private conversation off the host, unless the person asked for that.
func (a *asker) checkPrivate(r store.Reader, q quoted) error {
	if a.Viewer == "" {
		return nil
	}
	plain := func(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }
	quote := strings.Trim(plain(q.Quote), `"'“”.`)
	found, err := a.wasTold(r, func(text string) bool {
		return utf8.RuneCountInString(quote) > 4 && strings.Contains(plain(text), quote)
	})
	if err != nil || found {
		return err
	}
	return record.Forbidden(`not posted: this conversation is private, and others read the code host. If the person asked you to post it ` +
		`there, call again with their exact words as "quote", and leave out anything else that is private. If not, answer them here`)
}
