package jobs

import (
	"context"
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

// Dispatcher returns the session that runs a connected runner's jobs.
func Dispatcher(db *store.DB) runners.Session {
	return runners.Session{Topic: Topic, Run: func(ctx context.Context, info link.Info, runner link.Runner) {
		d := &dispatcher{
			db: db, name: info.Name, runner: runner, queue: queue{slots: info.MaxJobs},
			reads: make(chan struct{}, maxReads), starts: make(chan struct{}, maxStarts),
			errands: errands{db: db, byJob: map[string]*errand{}},
		}
		db.Work(ctx, Topic, d.reconcile)
		d.errands.running.Wait()
	}}
}

type dispatcher struct {
	db            *store.DB
	name          string
	runner        link.Runner
	queue         queue
	errands       errands
	reads, starts chan struct{}
}

// reconcile brings the store and the runner into line. It starts from what each
// of them says now, so it mends whatever a crash or a cut link left half done.
func (d *dispatcher) reconcile(ctx context.Context) (time.Duration, error) {
	// Of a job that is in hand at this moment, what is read below may be out of date.
	inHand := d.errands.inHand()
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
		stored[i].dispatched, stored[i].held = e.dispatched || inHand[e.id], known && job.Status == record.JobQueued
		switch {
		case inHand[e.id]:
		case known:
			next = min(next, d.tend(ctx, e, job))
		case e.dispatched:
			d.errands.run(ctx, e.id, func(*errand) error { return d.recover(ctx, e) })
		case time.Now().Before(d.errands.of(e.id).notBefore):
			stored[i].ready = false
		}
	}
	for _, e := range d.queue.next(stored) {
		d.errands.run(ctx, e.id, func(*errand) error { return d.start(ctx, e) })
	}
	for id, job := range reported {
		if present[id] = true; !inHand[id] && err == nil {
			err = d.clearAway(ctx, job)
		}
	}
	d.errands.keep(present)
	return next, err
}

// tend sees to a job that both sides know, and says when to look at it again.
func (d *dispatcher) tend(ctx context.Context, e entry, job link.JobState) time.Duration {
	memory := d.errands.of(e.id)
	// The stored line is redacted, and most need no scrubbing to be found the same.
	progress := progressOf(job)
	changed := job.Output > e.outputSize || progress != e.progress && d.db.Redact(progress) != e.progress
	urgent := string(job.Status) != e.status || job.Outside && !e.outside || job.Output >= e.outputSize+link.MaxRead
	switch wait := time.Until(memory.copied.Add(trickle)); {
	case e.stopping && !memory.stopped && !job.Status.Ended():
		d.stop(ctx, e.id)
	case urgent || changed && wait <= 0:
		d.errands.run(ctx, e.id, func(memory *errand) error { return d.copy(ctx, memory, e, job) })
	case changed:
		return wait
	}
	return slowestPoll
}

func (d *dispatcher) stop(ctx context.Context, id string) {
	d.errands.run(ctx, id, func(memory *errand) error {
		err := d.runner.StopJob(ctx, id)
		memory.stopped = err == nil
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
		d.errands.run(ctx, job.ID, func(*errand) error { return d.runner.ReleaseJob(ctx, job.ID) })
	case !d.errands.of(job.ID).stopped:
		d.stop(ctx, job.ID)
	}
	return err
}
