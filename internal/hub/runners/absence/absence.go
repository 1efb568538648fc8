// Package absence says so on every job and Worker that waits for a runner which
// is away, and takes the remark back when the runner returns.
//
// A Worker that calls its runner finds out by itself. Those here make no call:
// they only wait for a job.
package absence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Grace is how long a runner is gone before a Thread hears of it, so that a
// link that is merely dialled again bothers nobody.
const Grace = 10 * time.Second

const (
	noRunner  = "waiting for a runner to connect"
	opening   = `waiting for the runner "`
	separator = "; before that: "
	// pace folds the hints of a busy hub.
	pace = 200 * time.Millisecond
)

// Run keeps the remarks true until ctx ends. Every hub may run it.
func Run(ctx context.Context, db *store.DB) {
	for store.Sleep(ctx, pace) {
		jobsChanged, runnersChanged := db.Changed(jobs.Topic), db.Changed(runners.Topic)
		if err := Update(ctx, db); err != nil && ctx.Err() == nil {
			slog.Warn("could not say what waits for a runner", "error", err)
		}
		select {
		case <-jobsChanged:
		case <-runnersChanged:
		case <-time.After(store.SlowPoll):
		case <-ctx.Done():
		}
	}
}

// Update is one round of [Run]. It writes only if something has to change.
func Update(ctx context.Context, db *store.DB) error {
	if changes, err := plan(db.Read(ctx)); err != nil || len(changes) == 0 {
		return err
	}
	return db.Write(ctx, func(tx *store.Tx) error {
		changes, err := plan(tx)
		for i := 0; i < len(changes) && err == nil; i++ {
			err = changes[i](tx)
		}
		return err
	})
}

type change = func(*store.Tx) error

func plan(r store.Reader) ([]change, error) {
	known, err := runners.List(r)
	if err != nil {
		return nil, err
	}
	forJobs, err := planJobs(r, known)
	if err != nil {
		return nil, err
	}
	forWorkers, err := planWorkers(r, known)
	return append(forJobs, forWorkers...), err
}

// remark is empty for a runner that is there. No name means any runner.
func remark(known []runners.Runner, name string) string {
	if slices.ContainsFunc(known, func(r runners.Runner) bool { return r.Connected && (name == "" || r.Name == name) }) {
		return ""
	}
	if name == "" {
		return noRunner
	}
	return opening + name + `", which is away`
}

// allPresent lets the usual round pass over every row that has no remark to take back.
func allPresent(known []runners.Runner) bool {
	return len(known) > 0 && !slices.ContainsFunc(known, func(r runners.Runner) bool { return !r.Connected })
}

func unlisted(column string) string {
	return column + ` <> '' AND ` + column + ` NOT IN (SELECT name FROM runners)`
}

func isRemark(text string) bool {
	return strings.HasPrefix(text, noRunner) || strings.HasPrefix(text, opening)
}

func planJobs(r store.Reader, known []runners.Runner) (changes []change, err error) {
	err = store.Each(r, func(row store.Row) error {
		var id, threadID, privateTo, runner, progress string
		if err := row.Scan(&id, &threadID, &privateTo, &runner, &progress); err != nil {
			return err
		}
		want := progress
		if _, own, marked := strings.Cut(progress, separator); marked && isRemark(progress) {
			want = own
		}
		if remark := remark(known, runner); remark != "" {
			want = record.Line(remark+separator+cmp.Or(want, "running"), record.MaxSummary)
		}
		if want != progress {
			changes = append(changes, func(tx *store.Tx) error {
				return errors.Join(tx.Exec(`UPDATE jobs SET progress = $2 WHERE id = $1`, id, want), store.Announce(tx, id, threadID, privateTo))
			})
		}
		return nil
	}, `SELECT id, thread_id, private_to, runner, progress FROM jobs
		WHERE ended IS NULL AND NOT forgotten AND (NOT $1 OR progress LIKE $2 OR `+unlisted("runner")+`)`, allPresent(known), "%"+separator+"%")
	return changes, err
}

func planWorkers(r store.Reader, known []runners.Runner) (changes []change, err error) {
	err = store.Each(r, func(row store.Row) error {
		var id, privateTo, runner, problem string
		var onlyWaits bool
		var goneMS int64
		if err := row.Scan(&id, &privateTo, &runner, &problem, &onlyWaits, &goneMS); err != nil {
			return err
		}
		want := ""
		if onlyWaits {
			want = remark(known, runner)
		}
		if want != problem && (problem == "" || isRemark(problem)) && (want == "" || goneMS >= Grace.Milliseconds()) {
			changes = append(changes, func(tx *store.Tx) error { return mark(tx, id, privateTo, want) })
		}
		return nil
	}, `SELECT w.id, w.private_to, w.runner, a.problem,
			NOT a.mid_turn AND a.wake_seq <= a.read_seq AND EXISTS (SELECT 1 FROM jobs j WHERE j.worker_id = w.id AND j.ended IS NULL),
			now_ms() - COALESCE((SELECT seen FROM runners WHERE name = w.runner), 0)
		FROM workers w JOIN agents a ON a.id = w.id
		WHERE w.outcome = '' AND w.runner <> '' AND a.enabled AND a.waiting_for = ''
			AND (NOT $1 OR a.problem <> '' OR `+unlisted("w.runner")+`)`, allPresent(known))
	return changes, err
}

func mark(tx *store.Tx, id, privateTo, problem string) error {
	err := errors.Join(tx.Exec(`UPDATE agents SET problem = $2 WHERE id = $1`, id, problem), store.Announce(tx, id, "", privateTo))
	if err != nil || problem == "" {
		return err
	}
	worker, err := crew.Get(tx, id)
	if err != nil {
		return err
	}
	// A laptop may wake and sleep many times during one job, and once is enough.
	job, err := store.Value[string](tx, `SELECT id FROM jobs WHERE worker_id = $1 AND ended IS NULL ORDER BY seq`, id)
	if err != nil {
		return err
	}
	key := store.Fingerprint("runner away", job)
	if told, err := store.Occurred(tx, key); err != nil || told.TriggerID != "" {
		return err
	}
	notice, err := crew.Say(tx, worker, record.KindNotice, "", fmt.Sprintf("%s is %s. The work goes on when it is back.", id, problem), nil)
	if err != nil {
		return err
	}
	return store.MarkOccurred(tx, key, store.Occurrence{TriggerID: notice.ID})
}
