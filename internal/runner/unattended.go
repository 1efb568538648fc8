package runner

import (
	"context"
	"os"
	"path/filepath"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/supervise"
)

// StopUnattended stops a job that goes on while no runner serves its data folder,
// and returns how it ended. The next runner reports that end as usual.
func StopUnattended(ctx context.Context, dataDir, id string) (link.JobState, error) {
	dir := filepath.Join(dataDir, "runner")
	if _, err := os.Stat(dir); err != nil {
		return link.JobState{}, record.NotFound(id)
	}
	lock, err := takeLock(dataDir)
	if err != nil {
		return link.JobState{}, err
	}
	defer lock.Close()
	spool, err := supervise.Open(filepath.Join(dir, "spool"))
	if err != nil {
		return link.JobState{}, err
	}
	defer spool.Close()
	if _, known := spool.Job(id); !known {
		return link.JobState{}, record.NotFound(id)
	}
	if err := spool.Stop(id); err != nil {
		return link.JobState{}, err
	}
	return spool.Wait(ctx, id)
}
