package agent

import (
	"context"
	"time"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

// patience is how long a person waits before code tells them why.
const patience = time.Minute

// explainWait tells whoever should know of a wait. An urgent one, such as for a
// wrong key, is shown at once to a person at the terminal, or else to the owner.
func (h *holder) explainWait(tx *store.Tx, w Wait) (err error) {
	told := 0
	if w.Urgent {
		told, err = explain(tx, mailbox.LocalTo(h.ID), func(store.Reader, mailbox.Entry) (string, error) { return w.Problem, nil })
	}
	switch {
	case err != nil || w.For == h.Reason:
		return err
	case w.Begin != nil:
		return w.Begin(tx)
	case w.Urgent && !w.Routine && told == 0:
		today := time.Now().Format(time.DateOnly)
		return outbox.TellOwner(tx, outbox.NeedsSetup, w.Problem+today, "Work is held, and nothing is lost: %s", w.Problem)
	}
	return nil
}

// explainDelays tells each person who has waited too long why.
func (s *Scheduler) explainDelays(ctx context.Context) (time.Duration, error) {
	overdue := mailbox.OlderThan(patience)
	if some, err := mailbox.Unexplained(s.DB.Read(ctx), overdue); err != nil || len(some) == 0 {
		return store.SlowPoll, err
	}
	return store.SlowPoll, s.DB.Write(ctx, func(tx *store.Tx) error {
		_, err := explain(tx, overdue, causeOfDelay)
		return err
	})
}

func causeOfDelay(r store.Reader, e mailbox.Entry) (string, error) {
	status, err := mailbox.StatusOf(r, e.Agent)
	switch {
	case status.Problem != "" && e.ReplyTo.Channel != "":
		// A provider's own words are not for a public place.
		return "I am held up, and the owner can see why with `earshot status`.", err
	case status.Problem != "":
		return status.Problem, err
	case status.State == mailbox.Running:
		return "the model is taking long to answer.", err
	}
	return "other work is ahead of it.", err
}

// explain posts one notice in each Thread that has a delayed message, however
// many wait there, and counts the notices.
func explain(tx *store.Tx, delay mailbox.Delay, cause func(store.Reader, mailbox.Entry) (string, error)) (int, error) {
	waiting, err := mailbox.Unexplained(tx, delay)
	if err != nil {
		return 0, err
	}
	return len(waiting), store.ForEach(waiting, func(e mailbox.Entry) error {
		why, err := cause(tx, e)
		if err != nil {
			return err
		}
		if err := mailbox.Explained(tx, e); err != nil {
			return err
		}
		return outbox.Notify(tx, e.Trigger, "Your message is stored and will be answered, but not yet: %s", why)
	})
}
