package workspace

import (
	"context"
	"errors"
	"slices"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// WatchAbsences speaks, until ctx ends, for the jobs and Workers whose runner is
// away. They make no call by which they would find out: they only wait.
func WatchAbsences(ctx context.Context, db *store.DB) {
	var before []string
	db.Work(ctx, runners.Topic, func(ctx context.Context) (time.Duration, error) {
		now, err := stranded(db.Read(ctx))
		if err != nil || slices.Equal(now, before) {
			return store.SlowPoll, err
		}
		err = db.Write(ctx, func(tx *store.Tx) error {
			return errors.Join(
				store.ForEach(without(before, now), func(id string) error { return announce(tx, id, false) }),
				store.ForEach(without(now, before), func(id string) error { return announce(tx, id, true) }))
		})
		if err != nil {
			return 0, err
		}
		before = now
		return store.SlowPoll, nil
	})
}

// stranded returns the sorted IDs of those jobs and Workers.
func stranded(r store.Reader) ([]string, error) {
	ids, err := jobs.Stranded(r)
	if err != nil {
		return nil, err
	}
	workers, err := crew.Stranded(r)
	return slices.Sorted(slices.Values(append(ids, workers...))), err
}

func without(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(others, id)
		return found
	})
}

// announce has readers look again, and tells a stranded Worker's Thread.
func announce(tx *store.Tx, id string, isStranded bool) error {
	if record.JobPrefix.Names(id) {
		return jobs.Announce(tx, id)
	}
	w, err := crew.Get(tx, id)
	if err != nil {
		return err
	}
	if err := crew.Announce(tx, w); err != nil || !isStranded {
		return err
	}
	live, err := jobs.LiveOf(tx, id)
	if err != nil || len(live) == 0 {
		return err
	}
	// A laptop may wake and sleep many times during one job, and once is enough.
	key := store.Fingerprint("runner away", live[0].ID)
	if told, err := store.Occurred(tx, key); err != nil || told.TriggerID != "" {
		return err
	}
	notice, err := tellOfAbsence(tx, w)
	if err != nil {
		return err
	}
	return store.MarkOccurred(tx, key, store.Occurrence{TriggerID: notice.ID})
}

func tellOfAbsence(tx *store.Tx, w record.Worker) (record.Trigger, error) {
	return crew.Say(tx, w, record.KindNotice, w.ID+" is "+runners.Awaited(w.Runner)+". The work goes on when it is back.", nil)
}
