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
		// The concatenation keeps the query off the index of the agent's whole backlog.
		told, err = explain(tx, `m.agent_id || '' = $1 AND t.reply_channel = ''`, h.ID, func(mailbox.Entry) (string, error) { return w.Problem, nil })
	}
	switch {
	case err != nil || w.For == h.waitingFor:
		return err
	case w.Begin != nil:
		return w.Begin(tx)
	case w.Urgent && !w.Routine && told == 0:
		return outbox.TellOwner(tx, outbox.NeedsSetup, w.Problem+time.Now().Format(time.DateOnly), "Work is held, and nothing is lost: %s", w.Problem)
	}
	return nil
}

// explainDelays tells each person who has waited too long why.
func (s *Scheduler) explainDelays(ctx context.Context) (time.Duration, error) {
	const overdue = `m.created < now_ms() - $1`
	some, err := store.Exists(s.DB.Read(ctx), `SELECT 1 FROM mailbox m WHERE m.pending AND NOT m.explained AND `+overdue, patience.Milliseconds())
	if err != nil || !some {
		return store.SlowPoll, err
	}
	return store.SlowPoll, s.DB.Write(ctx, func(tx *store.Tx) error {
		_, err := explain(tx, overdue, patience.Milliseconds(), func(e mailbox.Entry) (string, error) { return delayOf(tx, e) })
		return err
	})
}

func delayOf(r store.Reader, e mailbox.Entry) (string, error) {
	return store.One(r, func(row store.Row) (string, error) {
		var problem string
		var held bool
		err := row.Scan(&problem, &held)
		switch {
		case problem != "" && e.ReplyTo.Channel != "":
			// A provider's own words are not for a public place.
			return "I am held up, and the owner can see why with `earshot status`.", err
		case problem != "":
			return problem, err
		case held:
			return "the model is taking long to answer.", err
		}
		return "other work is ahead of it.", err
	}, `SELECT problem, lease_until > now_ms() FROM agents WHERE id = $1`, e.Agent)
}

// explain posts one notice in each Thread that has a message which meets a
// condition, however many wait there, and counts the notices.
func explain(tx *store.Tx, condition string, argument any, why func(mailbox.Entry) (string, error)) (int, error) {
	where := `WHERE m.pending AND NOT m.explained AND ` + condition + ` ORDER BY m.created, m.seq LIMIT 200`
	waiting, err := store.All(tx, mailbox.ScanEntry, mailbox.EntryQuery+where, argument)
	if err != nil || len(waiting) == 0 {
		return 0, err
	}
	err = tx.Exec(`UPDATE mailbox SET explained = TRUE WHERE pending AND NOT explained AND agent_id || ' ' || thread_id IN (
		SELECT m.agent_id || ' ' || m.thread_id FROM mailbox m JOIN triggers t ON t.id = m.trigger_id `+where+`)`, argument)
	told := map[[2]string]bool{}
	for _, e := range waiting {
		if key := [2]string{e.Agent, e.ThreadID}; err == nil && !told[key] {
			told[key] = true
			var reason string
			if reason, err = why(e); err == nil {
				err = outbox.Notify(tx, e.Trigger, "Your message is stored and will be answered, but not yet: %s", reason)
			}
		}
	}
	return len(told), err
}
