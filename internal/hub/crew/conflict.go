package crew

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// KindConflict tells a Worker that its pull request can no longer be merged.
const KindConflict record.Kind = "conflict"

const (
	conflictsTopic store.Topic = "conflicts"
	conflictsEvery             = 10 * time.Minute
)

// restingPulls are the open pull requests whose Workers own them and could resume. One that
// is at work may be about to push, and no round would be counted for it, so its check waits.
const restingPulls = ` FROM pulls p JOIN threads t ON t.id = p.thread_id JOIN workers w ON w.id = p.worker_id
	WHERE t.owner = w.id AND NOT t.closed AND w.outcome IN ('done', 'blocked')`

// RecheckPulls has a repository's pull requests tried against their bases soon.
func RecheckPulls(tx *store.Tx, repo string) error {
	due, err := tx.Changed(`UPDATE pulls SET conflict_due = 0 WHERE conflict_due > 0
		AND EXISTS (SELECT 1 FROM threads t WHERE t.id = pulls.thread_id AND NOT t.closed AND LOWER(t.repo) = LOWER($1))`, repo)
	if due {
		tx.Hint(conflictsTopic)
	}
	return err
}

// WatchConflicts wakes each of a runner's Workers whose pull request has come to conflict.
func WatchConflicts(db *store.DB, cfg *config.Live) runners.Session {
	return runners.Session{Topic: conflictsTopic, Run: func(ctx context.Context, info link.Info, runner link.Runner) {
		db.Work(ctx, conflictsTopic, func(ctx context.Context) (time.Duration, error) {
			if cfg.Now().Gate.Observing() {
				return store.SlowPoll, nil
			}
			return store.SlowPoll, findConflicts(ctx, db, info.Name, runner)
		})
	}}
}

// A trial is a Worker's pull request as it stood before the runner was asked.
type trial struct{ worker, base, pushed string }

func findConflicts(ctx context.Context, db *store.DB, name string, runner link.Publishing) error {
	due, err := store.All(db.Read(ctx), store.Fields(func(t *trial) []any { return []any{&t.worker, &t.base, &t.pushed} }),
		`SELECT w.id, t.base, p.commit_sha`+restingPulls+` AND w.runner = $1 AND p.conflict_due <= now_ms()`, name)
	if err != nil {
		return err
	}
	return store.ForEach(due, func(t trial) error {
		// This comes first, so that a push during the check calls for another.
		err := db.Exec(ctx, `UPDATE pulls SET conflict_due = now_ms() + $2 WHERE worker_id = $1`, t.worker, conflictsEvery.Milliseconds())
		if err != nil {
			return err
		}
		found, err := runner.FindConflict(ctx, link.ConflictRequest{Worker: t.worker, Base: t.base})
		if err != nil && ctx.Err() == nil && !errors.Is(err, link.ErrAway) {
			slog.Warn("a pull request could not be checked for conflicts", "worker", t.worker, "error", err)
		}
		if err == nil && found.Commit != "" {
			return db.Write(ctx, func(tx *store.Tx) error { return tellOfConflict(tx, t, found) })
		}
		return ctx.Err()
	})
}

func tellOfConflict(tx *store.Tx, tried trial, found link.Conflict) error {
	key := store.Fingerprint("conflict", tried.worker, found.Commit, found.Base)
	if told, err := store.Occurred(tx, key); told.TriggerID != "" || err != nil {
		return err
	}
	current, err := store.Exists(tx, `SELECT 1`+restingPulls+` AND w.id = $1 AND t.base = $2 AND p.commit_sha = $3`,
		tried.worker, tried.base, tried.pushed)
	if !current || err != nil {
		return err
	}
	pull, err := PullOf(tx, tried.worker)
	if err != nil {
		return err
	}
	w, err := Get(tx, tried.worker)
	if err != nil {
		return err
	}
	base, files := record.Line(tx.Redact(found.Base), 80), record.Line(tx.Redact(found.Files), 600)
	// It comes by the pull request's channel, so that the Worker's report goes there.
	t, err := store.AppendTrigger(tx, record.Trigger{
		ThreadID: pull.ThreadID, Kind: KindConflict, Source: cmp.Or(pull.ReplyTo.Channel, outbox.Source), Author: outbox.Source,
		ReplyTo: pull.ReplyTo, URL: pull.URL, Commit: found.Commit, Gate: record.Wake, GateReason: "its pull request cannot be merged",
		Summary: "The pull request conflicts with " + base,
		Text:    fmt.Sprintf("The conflict is in: %s. Rebase on %s, run the checks, and publish.", files, base),
	}, nil)
	if err != nil {
		return err
	}
	if err := store.MarkOccurred(tx, key, store.Occurrence{TriggerID: t.ID}); err != nil {
		return err
	}
	if err := Send(tx, w, t, ""); err != nil {
		return err
	}
	return mailbox.ToRouter(tx, t, false, "went straight to "+w.ID)
}
