package codehost

import (
	"context"
	"regexp"
	"slices"
	"strconv"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/places"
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

// permitWords is [asker.permit] for a post at a place, which may have a Thread.
func (a *asker) permitWords(ctx context.Context, place places.Place, threadID, action string, exempt bool) error {
	r := a.DB.Read(ctx)
	if a.Viewer != "" {
		if err := place.Allow(r, a.Config.Now(), a.Agent, a.call.Step); err != nil {
			return err
		}
	}
	sent, err := outbox.SentLately(r, threadID, place.To)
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
	told, err := a.told(r)
	if err != nil {
		return false, err
	}
	for _, t := range told {
		if text, err := store.Text(r, t); err != nil || number.MatchString(t.Summary+"\n"+text) {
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
		if isTold(e) {
			messages = append(messages, e.Trigger)
		}
	}
	return messages, err
}

func isTold(e mailbox.Entry) bool {
	return e.Kind == record.KindMessage && !e.Outside && !e.SecondHand && !e.Forgotten
}
