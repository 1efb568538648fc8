package watchdog

import (
	"context"
	"log/slog"
	"time"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

const (
	sweepEvery = time.Minute
	// idleLimit is how long a Worker may rest with nothing that could wake it.
	idleLimit = 5 * time.Minute
	// ageLimit is how long a waking Trigger may lie in a mailbox.
	ageLimit = 30 * time.Minute
	// lostJobs is how many of a Worker's jobs may be interrupted within an hour.
	lostJobs = 3
)

// Run looks, until ctx ends, for the trouble that shows between steps. Among
// many hubs, one does so at a time.
func (d *Watchdog) Run(ctx context.Context) {
	d.DB.Lead(ctx, name, func(ctx context.Context) {
		for store.Sleep(ctx, sweepEvery) {
			if err := d.Sweep(ctx); err != nil && ctx.Err() == nil {
				slog.Error("the watchdog's round failed", "error", err)
			}
		}
	})
}

// sweeps select Workers, each with the sign that it shows.
var sweeps = []struct {
	sign, where string
	bound       int64
}{
	{
		"it waits, but has no job or approval that could wake it",
		`NOT a.mid_turn AND a.wake_seq <= a.read_seq
			AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.worker_id = w.id AND j.ended IS NULL)
			AND NOT EXISTS (SELECT 1 FROM approvals p WHERE p.worker_id = w.id AND p.state = 'pending')
			AND (SELECT created FROM steps WHERE agent_id = w.id ORDER BY seq DESC LIMIT 1) < now_ms() - $1`,
		idleLimit.Milliseconds(),
	},
	{
		"its jobs keep being cut short by a crash",
		`(SELECT COUNT(*) FROM jobs j WHERE j.worker_id = w.id AND j.reason = 'interrupted' AND j.ended > now_ms() - 3600000) >= $1`,
		lostJobs,
	},
}

// Sweep makes one round.
func (d *Watchdog) Sweep(ctx context.Context) error {
	for _, sweep := range sweeps {
		suspects, err := store.Column[string](d.DB.Read(ctx), `SELECT w.id FROM workers w JOIN agents a ON a.id = w.id
			LEFT JOIN watches x ON x.worker_id = w.id WHERE w.outcome = '' AND a.enabled AND `+sweep.where+`
			AND (x.worker_id IS NULL OR x.judged < now_ms() - 1800000)`, sweep.bound)
		for i := 0; i < len(suspects) && err == nil; i++ {
			err = d.examine(ctx, suspects[i], sweep.sign)
		}
		if err != nil {
			return err
		}
	}
	return d.tellOfOldMail(ctx)
}

// tellOfOldMail passes over agents that are paused: the owner knows of those.
func (d *Watchdog) tellOfOldMail(ctx context.Context) error {
	type backlog struct{ agent, oldest, problem string }
	old, err := store.All(d.DB.Read(ctx), func(row store.Row) (backlog, error) {
		var b backlog
		err := row.Scan(&b.agent, &b.oldest, &b.problem)
		return b, err
	}, `SELECT CASE WHEN a.role = 'router' THEN 'the Router' ELSE a.id END, m.trigger_id, a.problem
		FROM mailbox m JOIN agents a ON a.id = m.agent_id
		WHERE (m.agent_id, m.seq) IN (SELECT agent_id, MIN(seq) FROM mailbox WHERE pending GROUP BY agent_id)
			AND m.created < now_ms() - $1 AND a.enabled AND a.waiting_for NOT LIKE $2 ORDER BY m.created LIMIT 1`,
		ageLimit.Milliseconds(), mailbox.Paused+"%")
	if err != nil || len(old) == 0 {
		return err
	}
	if old[0].problem == "" {
		old[0].problem = "other work is ahead of it; workers under [limits] sets how many run at once"
	}
	return d.DB.Write(ctx, func(tx *store.Tx) error {
		return outbox.TellOwner(tx, Stuck, old[0].agent+time.Now().UTC().Format(time.DateOnly),
			"%s has waited over half an hour for %s: %s", old[0].oldest, old[0].agent, old[0].problem)
	})
}
