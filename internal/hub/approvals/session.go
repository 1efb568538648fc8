package approvals

import (
	"context"
	"errors"
	"slices"
	"time"

	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/redact"
)

// Session keeps a connected runner and the store in line: asks, leaked keys and needed logins
// come in; answers go out. Each pass starts from what both
// say now, so it mends whatever a restart of either left half done.
func Session(db *store.DB) runners.Session {
	return runners.Session{Topic: Topic, Run: func(ctx context.Context, info link.Info, runner link.Runner) {
		s := &session{db: db, name: info.Name, runner: runner}
		db.Work(ctx, Topic, func(ctx context.Context) (time.Duration, error) {
			return store.SlowPoll, errors.Join(s.deliverAnswers(ctx), s.mirrorAsks(ctx), s.tellOfLeaks(ctx), s.tellOfLogins(ctx))
		})
	}}
}

type session struct {
	db     *store.DB
	name   string
	runner link.Runner
	// asks, leaks and logins are the last snapshots that were stored, so that the same
	// again costs no write.
	asks   []string
	leaks  []link.Leak
	logins map[string]bool
}

func (s *session) mirrorAsks(ctx context.Context) error {
	asks, err := s.runner.Asks(ctx)
	if err != nil {
		return err
	}
	listed := make([]string, len(asks))
	for i, ask := range asks {
		listed[i] = ask.Fingerprint
	}
	if s.asks != nil && slices.Equal(listed, s.asks) {
		return nil
	}
	err = s.db.Write(ctx, func(tx *store.Tx) error {
		pending, err := store.All(tx, scan, `SELECT `+columns+` FROM approvals a WHERE a.state = 'pending' AND a.runner = $1`, s.name)
		if err != nil {
			return err
		}
		dropped := slices.DeleteFunc(pending, func(a Approval) bool { return slices.Contains(listed, a.Fingerprint) })
		if err := store.ForEach(dropped, func(a Approval) error { return expire(tx, a) }); err != nil {
			return err
		}
		return store.ForEach(asks, func(ask link.Ask) error { return mirror(tx, s.name, ask) })
	})
	if err != nil {
		return err
	}
	s.asks = listed
	return nil
}

func (s *session) deliverAnswers(ctx context.Context) error {
	answered, err := store.All(s.db.Read(ctx), scan,
		`SELECT `+columns+` FROM approvals a WHERE a.undelivered AND a.runner = $1 ORDER BY a.seq`, s.name)
	for _, a := range answered {
		err = errors.Join(err, s.deliver(ctx, a))
	}
	return err
}

func (s *session) deliver(ctx context.Context, a Approval) error {
	receipt, err := s.runner.Answer(ctx, link.Answer{Fingerprint: a.Fingerprint, Approve: a.State == Approved, Scope: a.Scope})
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *store.Tx) error {
		first, err := tx.Changed(`UPDATE approvals SET undelivered = FALSE WHERE id = $1 AND undelivered`, a.ID)
		switch {
		case err != nil || !first:
			return err
		case receipt.Gone && a.State == Approved:
			return lapse(tx, a)
		case a.WorkerID == "" && a.JobID != "":
			// It may be the job's callback that asked.
			return outbox.Hasten(tx, a.JobID)
		}
		return tellOfAnswer(tx, a, a.Kind == link.AskJob || !receipt.Late && a.State == Approved)
	})
}

// lapse takes back an approval that came too late for the runner, so that
// nobody believes it to be in force.
func lapse(tx *store.Tx, a Approval) error {
	if err := tx.Exec(`UPDATE approvals SET state = 'pending' WHERE id = $1`, a.ID); err != nil {
		return err
	}
	if err := tellLocally(tx, a, a.ID+" had expired by the time the answer reached its runner, so nothing was allowed."); err != nil {
		return err
	}
	return expire(tx, a)
}

func (s *session) tellOfLeaks(ctx context.Context) error {
	leaks, err := s.runner.Leaks(ctx)
	if err != nil || slices.Equal(leaks, s.leaks) {
		return err
	}
	err = s.db.Write(ctx, func(tx *store.Tx) error {
		return store.ForEach(leaks, func(leak link.Leak) error {
			return outbox.TellOfLeaks(tx, leak.Where, []redact.Finding{{Name: leak.Name, Fingerprint: leak.Fingerprint, Certain: true}})
		})
	})
	if err != nil {
		return err
	}
	s.leaks = leaks
	return nil
}
