package worker

import (
	"context"
	"slices"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Worker shares its files with its running jobs, so outside content can pass
// either way before the hub and the runner have told each other of the mark.

// warnRunner makes sure that a marked Worker's jobs need approval before it writes a file.
func (d *desk) warnRunner(ctx context.Context) error {
	untold, err := store.Exists(d.DB.Read(ctx), `SELECT 1 FROM workers WHERE id = $1 AND outside AND NOT outside_told`, d.worker.ID)
	if err != nil || !untold {
		return err
	}
	_, err = onRunner(ctx, d, func(runner link.Runner) (any, error) { return nil, runner.MarkOutside(ctx, d.worker.ID) })
	return err
}

// hearRunner marks the Worker if one of these jobs has read outside content by
// now. One that is no longer listed had that stored with its end.
func (d *desk) hearRunner(ctx context.Context, call *agent.Call, live []record.Job) error {
	outside, err := onRunner(ctx, d, func(runner link.Runner) (string, error) {
		state, err := runner.Watch(ctx, "")
		for _, job := range state.Jobs {
			switch {
			case !slices.ContainsFunc(live, func(own record.Job) bool { return own.ID == job.ID }):
			case job.Withheld:
				return "", link.ErrAway
			case job.Outside:
				return job.ID, nil
			}
		}
		return "", err
	})
	if err != nil || outside == "" {
		return err
	}
	return call.Write(ctx, func(tx *store.Tx) error { return jobs.NoteOutside(tx, outside) })
}
