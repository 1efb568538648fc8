package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"earshot/internal/link"
	"earshot/internal/record"
)

// exposedTimeout keeps a broker that hangs from holding up the state.
const exposedTimeout = 5 * time.Second

// jobHolders remembers the holder of each listed job, which is otherwise read from disk.
type jobHolders struct {
	mu    sync.Mutex
	byJob map[string]string
}

// holdersOf leaves out the jobs that have no lease, such as those that never started.
func (r *Runner) holdersOf(jobs []link.JobState) map[string]string {
	r.holders.mu.Lock()
	defer r.holders.mu.Unlock()
	byJob := make(map[string]string, len(jobs))
	for _, job := range jobs {
		holder := r.holders.byJob[job.ID]
		if holder == "" {
			holder = r.jobs.Holder(job.ID)
		}
		if holder != "" {
			byJob[job.ID] = holder
		}
	}
	r.holders.byJob = byJob
	return byJob
}

// withOutside says which jobs could have read outside content. The broker is
// asked after the state was read, so its answer covers every word in that state.
func (r *Runner) withOutside(ctx context.Context, state link.State) link.State {
	byJob := r.holdersOf(state.Jobs)
	if len(byJob) == 0 {
		return state
	}
	ctx, cancel := context.WithTimeout(ctx, exposedTimeout)
	defer cancel()
	exposed, err := r.confiner.Broker.Exposed(ctx, slices.Compact(slices.Sorted(maps.Values(byJob))))
	for i, job := range state.Jobs {
		switch holder := byJob[job.ID]; {
		case holder == "":
		case err != nil:
			state.Jobs[i] = link.JobState{
				ID: job.ID, Status: record.JobRunning, ExitCode: -1, Withheld: true,
				Progress: "its output waits for the broker, which alone knows what it has read",
			}
		default:
			state.Jobs[i].Outside = slices.Contains(exposed, holder)
		}
	}
	return state
}

// HasReadOutside implements [link.Approvals].
func (r *Runner) HasReadOutside(ctx context.Context, worker string) (bool, error) {
	patience, cancel := context.WithTimeout(ctx, exposedTimeout)
	defer cancel()
	exposed, err := r.confiner.Broker.Exposed(patience, []string{worker})
	if err != nil {
		return false, cmp.Or(ctx.Err(), link.ErrAway)
	}
	return len(exposed) > 0, nil
}
