package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// readTries is how often an ended job's output is asked for in vain before its
// result is committed without the rest.
const readTries = 5

func (d *dispatcher) start(ctx context.Context, e entry) error {
	if !e.quick {
		d.starts <- struct{}{}
		defer func() { <-d.starts }()
	}
	var spec link.JobSpec
	err := d.db.Write(ctx, func(tx *store.Tx) error {
		stored, sent, err := send(tx, e.id, d.name)
		if err != nil || !sent {
			return err
		}
		if spec, err = unpackSpec(tx, stored); errors.Is(err, errSpecLost) {
			return end(tx, failure(e.id, record.ReasonInterrupted, "not run: "+err.Error()))
		} else if err != nil {
			return err
		}
		return completeSpec(tx, &spec, e.caller)
	})
	if errors.Is(err, store.ErrSealElsewhere) && e.state == Queued {
		return d.awaitKey(ctx, e)
	}
	if err != nil || spec.ID == "" {
		return err
	}
	err = d.runner.StartJob(ctx, spec)
	if err == nil || errors.Is(err, link.ErrAway) || ctx.Err() != nil {
		return err
	}
	return d.end(ctx, failure(e.id, record.ReasonExit, "could not start: "+err.Error()))
}

// awaitKey leaves a job in the queue, where it takes no slot, until the hub that
// sealed its command has shared the key.
func (d *dispatcher) awaitKey(ctx context.Context, e entry) error {
	const waiting = "waiting for the hub that took it, which alone has the key to its command"
	d.trackers.of(e.id).notBefore = time.Now().Add(store.SlowPoll)
	if e.progress == waiting {
		return nil
	}
	return d.db.Write(ctx, func(tx *store.Tx) error {
		return cmp.Or(tx.Exec(`UPDATE jobs SET progress = $2 WHERE id = $1 AND ended IS NULL`, e.id, waiting), Announce(tx, e.id))
	})
}

// completeSpec adds to a spec what holds as the job starts.
func completeSpec(r store.Reader, spec *link.JobSpec, caller string) (err error) {
	switch {
	case spec.Worker != "":
		spec.Outside, err = store.Optional[bool](r, `SELECT outside FROM workers WHERE id = $1`, spec.Worker)
	case spec.AllCredentials:
		// Only the owner's token has ever been given all credentials.
		spec.InPlace = true
	default:
		// Any of the caller's chains that is half way needs its results, not only this job's.
		spec.Caller = caller
		spec.Chained, err = store.Exists(r, `SELECT 1 FROM jobs j JOIN links l ON l.from_id = j.id AND l.relation = $2
			JOIN jobs d ON d.id = l.to_id WHERE j.ended IS NULL AND j.caller = $1 AND d.caller = $1 AND d.dispatched AND d.id <> $3`,
			caller, store.DependsOn, spec.ID)
	}
	return err
}

// recover deals with a job that was sent, and that the runner does not list.
func (d *dispatcher) recover(ctx context.Context, e entry) error {
	switch {
	case e.state != Sent:
		return d.end(ctx, failure(e.id, record.ReasonInterrupted, "interrupted: its runner has lost it, and it is not run again"))
	case e.stopping:
		// The stop bars a start that is still on its way. If that start won the
		// race, the runner alone knows the true end; either way, it lists the job.
		if err := d.runner.StopJob(ctx, e.id); err != nil {
			return err
		}
		if listed, err := d.listed(ctx, e.id); listed || err != nil {
			return err
		}
		return d.end(ctx, cancelledUnstarted(e.id))
	}
	return d.start(ctx, e)
}

func (d *dispatcher) listed(ctx context.Context, id string) (bool, error) {
	state, err := d.runner.Watch(ctx, "")
	return slices.ContainsFunc(state.Jobs, func(job link.JobState) bool { return job.ID == id }), err
}

// copy takes over a job's progress, one more piece of its output, and its end.
func (d *dispatcher) copy(ctx context.Context, t *tracker, e entry, job link.JobState) (err error) {
	var data []byte
	if job.Output > e.outputSize {
		d.reads <- struct{}{}
		defer func() { <-d.reads }()
		data, err = d.runner.ReadJob(ctx, link.ReadJobRequest{ID: e.id, Offset: e.outputSize})
		// What was printed since may be outside content that this state does not know of.
		data = data[:min(int64(len(data)), job.Output-e.outputSize)]
		if err == nil && len(data) == 0 {
			err = errors.New("the runner has less output than it reported")
		}
		if err != nil && (errors.Is(err, link.ErrAway) || !job.Status.Ended() || t.failures < readTries) {
			return err
		} else if err != nil {
			job.Output, job.Summary = e.outputSize, "part of its output was lost; "+job.Summary
		}
	}
	var files attach.Bundle
	if job.HasFiles && e.outputSize+int64(len(data)) >= job.Output {
		if files, err = d.filesOf(ctx, t, job); err != nil {
			return err
		}
	}
	t.copied = time.Now()
	packed := store.Pack(d.db.Blank(data)) // the runner is told nothing of this hub's weak values
	return d.db.Write(ctx, func(tx *store.Tx) error {
		if job.Outside {
			if err := NoteOutside(tx, job.ID, d.mark); err != nil {
				return err
			}
		}
		if err := attach.Add(tx, job.ID, files); err != nil {
			return err
		}
		return advance(tx, job, e.outputSize, packed)
	})
}

// NoteOutside records that a job could have read outside content, and has its Worker marked.
func NoteOutside(tx *store.Tx, id string, mark func(*store.Tx, string) error) error {
	worker, err := store.Optional[string](tx, `UPDATE jobs SET outside = TRUE WHERE id = $1 AND NOT outside RETURNING worker_id`, id)
	if err != nil || worker == "" {
		return err
	}
	return mark(tx, worker)
}

func (d *dispatcher) end(ctx context.Context, state link.JobState) error {
	return d.db.Write(ctx, func(tx *store.Tx) error { return end(tx, state) })
}
