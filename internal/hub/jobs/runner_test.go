package jobs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A fakeRunner keeps the promises of [link.Jobs], and runs nothing: a job's
// command is its output, and the test says when it ends.
type fakeRunner struct {
	link.Runner
	db *store.DB
	// before may hold up or refuse a call about a job.
	before func(ctx context.Context, method, id string) error

	mu       sync.Mutex
	jobs     map[string]link.JobState
	output   map[string]string
	runs     map[string]int
	released map[string]bool
}

func newFakeRunner(db *store.DB) *fakeRunner {
	return &fakeRunner{
		db: db, before: func(context.Context, string, string) error { return nil },
		jobs: map[string]link.JobState{}, output: map[string]string{}, runs: map[string]int{}, released: map[string]bool{},
	}
}

// change does what the registry does when a runner's state changes.
func (f *fakeRunner) change(do func()) {
	f.mu.Lock()
	do()
	f.mu.Unlock()
	f.db.Hint(Topic)
	f.db.Hint(store.EventsTopic)
}

func (f *fakeRunner) Watch(context.Context, string) (link.State, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return link.State{Jobs: slices.Collect(maps.Values(f.jobs))}, nil
}

func (f *fakeRunner) StartJob(ctx context.Context, spec link.JobSpec) (err error) {
	if err := f.before(ctx, "StartJob", spec.ID); err != nil {
		return err
	}
	f.change(func() {
		if _, known := f.jobs[spec.ID]; f.released[spec.ID] {
			err = errors.New("it has already ended")
		} else if spec.Name != "" {
			f.jobs[spec.ID] = link.JobState{ID: spec.ID, Status: record.JobQueued, Progress: "waiting for approval"}
		} else if !known {
			f.runs[spec.ID]++
			f.output[spec.ID] = spec.Command
			f.jobs[spec.ID] = link.JobState{ID: spec.ID, Status: record.JobRunning, Output: int64(len(spec.Command))}
		}
	})
	return err
}

func (f *fakeRunner) StopJob(ctx context.Context, id string) error {
	if err := f.before(ctx, "StopJob", id); err != nil {
		return err
	}
	f.end(id, record.ReasonCancelled, "")
	return nil
}

func (f *fakeRunner) end(id string, reason record.JobReason, lastWords string) {
	f.change(func() {
		if f.released[id] || f.jobs[id].Status.Ended() {
			return
		}
		f.output[id] += lastWords
		job := link.JobState{ID: id, Status: record.JobDone, Reason: reason, Output: int64(len(f.output[id])), Summary: "over"}
		if reason != "" {
			job.Status = record.JobFailed
		}
		f.jobs[id] = job
	})
}

func (f *fakeRunner) ReadJob(ctx context.Context, req link.ReadJobRequest) ([]byte, error) {
	if err := f.before(ctx, "ReadJob", req.ID); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	rest := f.output[req.ID][req.Offset:]
	return []byte(rest[:min(len(rest), link.MaxRead)]), nil
}

func (f *fakeRunner) ReleaseJob(_ context.Context, id string) error {
	f.change(func() {
		f.released[id] = true
		delete(f.jobs, id)
	})
	return nil
}

// await waits until something holds of the runner.
func (f *fakeRunner) await(t *testing.T, check func() bool) {
	t.Helper()
	must(t, f.db.Await(t.Context(), store.EventsTopic, func() (bool, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return check(), nil
	}))
}

func (f *fakeRunner) awaitRun(t *testing.T, id string) {
	t.Helper()
	f.await(t, func() bool { return f.runs[id] > 0 })
}

// lossy loses a share of the calls about jobs, half of them after they took effect.
func lossy(runner link.Runner, share float64) link.Remote {
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(1, 2))
	return func(ctx context.Context, call link.Call) (link.Outcome, error) {
		mu.Lock()
		roll := dice.Float64()
		mu.Unlock()
		if call.Method == "Watch" {
			// The registry ends the connection over that.
			roll = 1
		}
		if roll < share/2 {
			return link.Outcome{}, errors.New("the call was lost")
		}
		outcome := link.Perform(ctx, runner, call)
		if roll < share {
			return link.Outcome{}, errors.New("the answer was lost")
		}
		return outcome, nil
	}
}

// connect runs a dispatcher until the test ends, or disconnect is called.
func connect(t *testing.T, db *store.DB, runner link.Runner, slots int) (disconnect func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { Dispatcher(db, nil).Run(ctx, link.Info{Name: "local", MaxJobs: slots}, runner) })
	disconnect = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(disconnect)
	return disconnect
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startJob(t *testing.T, db *store.DB, req Request) string {
	t.Helper()
	req.Caller, req.Key = "tester", fmt.Sprint(rand.Int64())
	if req.Spec.Command == "" {
		req.Spec.Command = "output\n"
	}
	job, err := store.Write(t.Context(), db, func(tx *store.Tx) (record.Job, error) {
		job, _, err := Start(tx, req)
		return job, err
	})
	must(t, err)
	return job.ID
}

func stopJob(t *testing.T, db *store.DB, id string) {
	t.Helper()
	must(t, db.Write(t.Context(), func(tx *store.Tx) error {
		_, _, err := Stop(tx, id)
		return err
	}))
}

// awaitEnd waits for a job to end for a reason, announced once.
func awaitEnd(t *testing.T, db *store.DB, id string, reason record.JobReason) record.Job {
	t.Helper()
	job, err := Await(t.Context(), db, id)
	must(t, err)
	ends, err := store.Value[int](db.Read(t.Context()), `SELECT COUNT(*) FROM links WHERE to_id = $1 AND relation = $2`, id, store.Ends)
	if must(t, err); job.Reason != reason || ends != 1 {
		t.Fatalf("%s, announced %d times; want the reason %q", Line(job), ends, reason)
	}
	return job
}
