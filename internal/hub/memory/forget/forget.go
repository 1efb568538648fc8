// Package forget erases content for good.
//
// [Eraser.Forget] empties one record and every copy that code made of it, and
// leaves its ID as a refusal. [Eraser.Scrub] takes one value out of every
// record. Both reach the search index, the windows of running agents and, with
// SQLite, the files on disk. Either may be run again if it was cut short. This
// package knows where the copies are, and each table's owner does the erasing.
package forget

import (
	"context"
	"errors"
	"slices"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/redact"
)

const (
	// stopPatience is how long jobs get to stop.
	stopPatience = 30 * time.Second
	// perWrite is how many of a Thread's Triggers are erased in one write.
	perWrite = 100
	// maxRelated bounds an [Erasure].
	maxRelated = 50
)

// An Eraser erases from one database.
type Eraser struct {
	DB    *store.DB
	Index *search.Index
	// Secrets gains each scrubbed value, so that it is not stored again.
	Secrets *redact.Set
}

// An Erasure says what forgetting did.
type Erasure struct {
	ID      string `json:"id"`
	Records int    `json:"records" doc:"How many records were erased, this one included."`
	Steps   int    `json:"steps" doc:"How many stored steps were erased because they could have shown it."`
	// Related were written by a model or a person, so code cannot tell what they repeat.
	Related []string `json:"related" doc:"Records that were kept, and may repeat it in their own words."`
}

// Forget erases a record that the viewer may see. Workers and jobs that are
// erased with it are stopped first. An ID that was forgotten before is refused.
func (e *Eraser) Forget(ctx context.Context, viewer store.Viewer, id string) (Erasure, error) {
	if err := store.Check(e.DB.Read(ctx), viewer, id); errors.Is(err, record.ErrForgotten) {
		// The last try may have ended before the disk was clean.
		return Erasure{}, errors.Join(e.DB.Scour(ctx), err)
	} else if err != nil {
		return Erasure{}, err
	}
	if err := e.stopWork(ctx, id); err != nil {
		return Erasure{}, err
	}
	// A caller that leaves now must not leave the work half done.
	ctx = context.WithoutCancel(ctx)
	done := Erasure{ID: id, Related: []string{}}
	for more := true; more; {
		err := e.DB.Write(ctx, func(tx *store.Tx) (err error) {
			more, err = sweep{tx, e.Index, &done}.eraseSome(id)
			return err
		})
		if err != nil {
			return Erasure{}, err
		}
	}
	done.Related = slices.DeleteFunc(done.Related, func(other string) bool { return store.Check(e.DB.Read(ctx), viewer, other) != nil })
	return done, e.DB.Scour(ctx)
}

// stopWork waits for the jobs to end, as one that runs would go on adding output.
func (e *Eraser) stopWork(ctx context.Context, id string) error {
	running, err := store.Write(ctx, e.DB, func(tx *store.Tx) ([]string, error) {
		workers, err := crew.WorkingFor(tx, id)
		if err != nil {
			return nil, err
		}
		err = store.ForEach(workers, func(w record.Worker) error { return crew.Stop(tx, w, "because "+id+" is being forgotten") })
		if err != nil {
			return nil, err
		}
		running, err := jobs.StopWithin(tx, id)
		for _, w := range workers {
			if err == nil && (w.Parent == id || w.Root == id) {
				var more []string
				more, err = jobs.StopWithin(tx, w.ID)
				running = append(running, more...)
			}
		}
		return running, err
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	for _, job := range running {
		if _, err := jobs.Await(ctx, e.DB, job); errors.Is(err, context.DeadlineExceeded) {
			return record.Conflict("nothing was erased: %s was told to stop and has not yet; try again once its runner has ended it", job)
		} else if err != nil {
			return err
		}
	}
	return nil
}
