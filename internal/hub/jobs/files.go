package jobs

import (
	"context"
	"errors"

	"earshot/internal/hub/attach"
	"earshot/internal/link"
	"earshot/internal/record"
)

// filesOf readies the files of a job whose end is about to be committed.
func (d *dispatcher) filesOf(ctx context.Context, t *tracker, job link.JobState) (attach.Bundle, error) {
	files, err := d.runner.JobFiles(ctx, job.ID)
	if err != nil && (errors.Is(err, link.ErrAway) || t.failures < readTries) {
		return attach.Bundle{}, err
	} else if err != nil {
		files = []record.File{{Name: "the files of the result", Problem: "its runner has lost them"}}
	}
	return attach.Prepare(d.db.Scrubber(), files), nil
}
