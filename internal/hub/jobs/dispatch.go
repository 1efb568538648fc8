package jobs

import (
	"context"
	"errors"
	"time"

	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

const (
	// maxReads bounds the output in memory, and maxStarts the long jobs that a
	// quick one can find ahead of it on the runner.
	maxReads  = 8
	maxStarts = 4
	// trickle is the least time between two small pieces of one job's output, so
	// that a chatty job does not keep the disk from everything else.
	trickle = 200 * time.Millisecond
	// A look with no hint behind it costs as much as there are jobs, so it comes
	// pollPerJob later for each, up to slowestPoll.
	pollPerJob, slowestPoll = 30 * time.Millisecond, 30 * time.Second
)

// Dispatcher returns the session that runs a connected runner's jobs. It calls
// mark with the Worker, if any, of a job that could have read outside content.
func Dispatcher(db *store.DB, mark func(tx *store.Tx, workerID string) error) runners.Session {
	return runners.Session{
		Topic: Topic,
		Begin: func(ctx context.Context, name string, runner link.Runner) error {
			return passOnStops(ctx, db, name, runner)
		},
		Run: func(ctx context.Context, info link.Info, runner link.Runner) {
			d := &dispatcher{
				db: db, name: info.Name, runner: runner, mark: mark, queue: queue{slots: info.MaxJobs},
				reads: make(chan struct{}, maxReads), starts: make(chan struct{}, maxStarts),
				trackers: trackers{db: db, byJob: map[string]*tracker{}},
			}
			db.Work(ctx, Topic, d.reconcile)
			d.trackers.running.Wait()
		},
	}
}

// passOnStops applies the stops that were given while a runner was away.
func passOnStops(ctx context.Context, db *store.DB, name string, runner link.Runner) error {
	ids, err := store.Column[string](db.Read(ctx),
		`SELECT id FROM jobs WHERE ended IS NULL AND runner = $1 AND stopping AND dispatched ORDER BY seq`, name)
	for _, id := range ids {
		// The dispatcher tries again after a refusal.
		if err := runner.StopJob(ctx, id); errors.Is(err, link.ErrAway) {
			return err
		}
	}
	return err
}

type dispatcher struct {
	db            *store.DB
	name          string
	runner        link.Runner
	mark          func(*store.Tx, string) error
	queue         queue
	trackers      trackers
	reads, starts chan struct{}
}

// reconcile brings the store and the runner into line. It starts from what each
// of them says now, so it mends whatever a crash or a cut link left half done.
func (d *dispatcher) reconcile(ctx context.Context) (time.Duration, error) {
	// Of a job that is busy at this moment, what is read below may be out of date.
	busy := d.trackers.busy()
	stored, err := entries(d.db.Read(ctx), d.name)
	if err != nil {
		return 0, err
	}
	state, err := d.runner.Watch(ctx, "")
	if err != nil {
		return 0, err
	}
	reported := map[string]link.JobState{}
	for _, job := range state.Jobs {
		reported[job.ID] = job
	}

	next := min(store.SlowPoll+time.Duration(len(stored))*pollPerJob, slowestPoll)
	present := make(map[string]bool, len(stored))
	for i, e := range stored {
		job, known := reported[e.id]
		delete(reported, e.id)
		present[e.id] = true
		if stored[i].held = known && job.Status == record.JobQueued; busy[e.id] && e.state == Queued {
			stored[i].state = Sent
		}
		switch {
		case busy[e.id]:
		case known:
			next = min(next, d.tend(ctx, e, job))
		case e.state != Queued:
			d.trackers.run(ctx, e.id, func(*tracker) error { return d.recover(ctx, e) })
		case time.Now().Before(d.trackers.of(e.id).notBefore):
			stored[i].ready = false
		}
	}
	for _, e := range d.queue.next(stored) {
		d.trackers.run(ctx, e.id, func(*tracker) error { return d.start(ctx, e) })
	}
	for id, job := range reported {
		if present[id] = true; !busy[id] {
			err = errors.Join(err, d.clearAway(ctx, job))
		}
	}
	d.trackers.keep(present)
	return next, err
}

// tend sees to a job that both sides know, and says when to look at it again.
func (d *dispatcher) tend(ctx context.Context, e entry, job link.JobState) time.Duration {
	t := d.trackers.of(e.id)
	// The stored line is redacted, and most need no scrubbing to be found the same.
	progress := progressOf(job)
	changed := job.Output > e.outputSize || progress != e.progress && d.db.Redact(progress) != e.progress
	urgent := e.movedOn(job) || job.Outside && !e.outside || job.Output >= e.outputSize+link.MaxRead
	switch wait := time.Until(t.copied.Add(trickle)); {
	case e.stopping && !t.stopped && !job.Status.Ended():
		d.stop(ctx, e.id)
	case urgent || changed && wait <= 0:
		d.trackers.run(ctx, e.id, func(t *tracker) error { return d.copy(ctx, t, e, job) })
	case changed:
		return wait
	}
	return slowestPoll
}

func (d *dispatcher) stop(ctx context.Context, id string) {
	d.trackers.run(ctx, id, func(t *tracker) error {
		err := d.runner.StopJob(ctx, id)
		t.stopped = err == nil
		return err
	})
}

// clearAway lets the runner drop a job whose end is committed, after stopping it
// if it still runs. A job that this store never knew is another hub's, and is
// left alone.
func (d *dispatcher) clearAway(ctx context.Context, job link.JobState) error {
	ended, err := store.Exists(d.db.Read(ctx), `SELECT 1 FROM jobs WHERE id = $1 AND ended IS NOT NULL`, job.ID)
	switch {
	case err != nil || !ended:
	case job.Status.Ended():
		d.trackers.run(ctx, job.ID, func(*tracker) error { return d.runner.ReleaseJob(ctx, job.ID) })
	case !d.trackers.of(job.ID).stopped:
		d.stop(ctx, job.ID)
	}
	return err
}
