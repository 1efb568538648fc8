package approvals

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/redact"
)

// Session keeps a connected runner and the store in line: asks and leaked keys
// come in; answers and news of Workers go out. Each pass starts from what both
// say now, so it mends whatever a restart of either left half done.
func Session(db *store.DB) runners.Session {
	return runners.Session{Topic: Topic, Run: func(ctx context.Context, info link.Info, runner link.Runner) {
		s := &session{db: db, name: info.Name, runner: runner}
		var both sync.WaitGroup
		both.Go(func() {
			db.Work(ctx, store.EventsTopic, func(ctx context.Context) (time.Duration, error) {
				return store.SlowPoll, errors.Join(s.markOutside(ctx), s.retire(ctx))
			})
		})
		db.Work(ctx, Topic, func(ctx context.Context) (time.Duration, error) {
			return store.SlowPoll, errors.Join(s.deliverAnswers(ctx), s.mirrorAsks(ctx), s.tellOfLeaks(ctx))
		})
		both.Wait()
	}}
}

type session struct {
	db     *store.DB
	name   string
	runner link.Approvals
	// asks and leaks are the last snapshots that were stored, so that the same
	// again costs no write.
	asks  []string
	leaks []link.Leak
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
		for i := 0; i < len(pending) && err == nil; i++ {
			if !slices.Contains(listed, pending[i].Fingerprint) {
				err = expire(tx, pending[i])
			}
		}
		for i := 0; i < len(asks) && err == nil; i++ {
			err = mirror(tx, s.name, asks[i])
		}
		return err
	})
	if err == nil {
		s.asks = listed
	}
	return err
}

func (s *session) deliverAnswers(ctx context.Context) error {
	answered, err := store.All(s.db.Read(ctx), scan, `SELECT `+columns+` FROM approvals a WHERE a.undelivered AND a.runner = $1 ORDER BY a.seq`, s.name)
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
		case receipt.Late || a.State == Denied:
			return wakeWithAnswer(tx, a)
		}
		return nil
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
	err = s.db.Write(ctx, func(tx *store.Tx) (err error) {
		for i := 0; i < len(leaks) && err == nil; i++ {
			err = outbox.TellOfLeaks(tx, leaks[i].Where, []redact.Finding{{Name: leaks[i].Name, Fingerprint: leaks[i].Fingerprint, Certain: true}})
		}
		return err
	})
	if err == nil {
		s.leaks = leaks
	}
	return err
}

func (s *session) markOutside(ctx context.Context) error {
	ids, err := store.Column[string](s.db.Read(ctx), `SELECT id FROM workers WHERE outside AND NOT outside_told AND runner = $1`, s.name)
	for i := 0; i < len(ids) && err == nil; i++ {
		if err = s.runner.MarkOutside(ctx, ids[i]); err == nil {
			err = s.db.Exec(ctx, `UPDATE workers SET outside_told = TRUE WHERE id = $1`, ids[i])
		}
	}
	return err
}

// retire reads one Worker at a time, so that none has resumed since it was read.
// A blocked one keeps its placeholders, as its jobs go on.
func (s *session) retire(ctx context.Context) error {
	for {
		var id string
		var ended int64
		err := store.Each(s.db.Read(ctx), func(row store.Row) error { return row.Scan(&id, &ended) }, `SELECT id, updated FROM workers
			WHERE outcome <> '' AND outcome <> 'blocked' AND end_told <> updated AND runner = $1 LIMIT 1`, s.name)
		if err != nil || id == "" {
			return err
		}
		if err := s.runner.Retire(ctx, id); err != nil {
			return err
		}
		if err := s.db.Exec(ctx, `UPDATE workers SET end_told = $2 WHERE id = $1`, id, ended); err != nil {
			return err
		}
	}
}
