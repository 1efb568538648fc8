package runner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/supervise"
)

const (
	heldVersion = 1
	heldFor     = 24 * time.Hour
	// maxHeld is for one Worker, or for all jobs with none.
	maxHeld = 50
)

// A heldJob is a named job or an MCP call that waits for approval, or did. It is kept until the
// job is released, so that a repeated answer finds it.
type heldJob struct {
	Version int          `json:"version"`
	Spec    link.JobSpec `json:"spec"`
	// Definition is what the approver was told that the job does.
	Definition string   `json:"definition"`
	Ask        link.Ask `json:"ask"`
	// Files is the digest of the changes that the approver was shown.
	Files string `json:"files,omitempty"`
	// Approved is nil until there is an answer.
	Approved *bool `json:"approved,omitempty"`
}

// heldJobs is a folder of them. One that has started or ended no longer waits.
type heldJobs struct {
	dir     string
	spool   *supervise.Spool
	started func(id string) bool

	mu   sync.Mutex
	jobs []heldJob
}

func openHeld(dir string, spool *supervise.Spool, started func(id string) bool) (*heldJobs, error) {
	h := &heldJobs{dir: dir, spool: spool, started: started}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	names, _ := fs.Glob(os.DirFS(dir), "*.json") // the pattern is well formed
	for _, name := range names {
		var job heldJob
		if err := disk.Load(filepath.Join(dir, name), &job); err != nil || job.Version > heldVersion {
			return nil, fmt.Errorf("%s is damaged or from a newer Earshot; upgrade, or remove it", filepath.Join(dir, name))
		}
		h.jobs = append(h.jobs, job)
	}
	slices.SortFunc(h.jobs, func(a, b heldJob) int { return a.Ask.Expires.Compare(b.Ask.Expires) })
	return h, nil
}

func (h *heldJobs) path(id string) string { return filepath.Join(h.dir, id+".json") }

func (h *heldJobs) index(id string) int {
	return slices.IndexFunc(h.jobs, func(job heldJob) bool { return job.Spec.ID == id })
}

// add holds a job, unless its ID is held already.
func (h *heldJobs) add(spec link.JobSpec, definition, files, line string) error {
	if err := h.spool.CheckUnused(spec.ID); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.index(spec.ID) >= 0 {
		return nil
	}
	if own := slices.DeleteFunc(h.unstarted(), func(job heldJob) bool { return job.Spec.Worker != spec.Worker }); len(own) >= maxHeld {
		return fmt.Errorf("%d jobs already wait for approval; wait for their answers, or stop some", len(own))
	}
	job := heldJob{Version: heldVersion, Spec: spec, Definition: definition, Files: files, Ask: link.Ask{
		Fingerprint: spec.ID + "-" + strings.ToLower(rand.Text()), Kind: link.AskJob, Worker: spec.Worker, Job: spec.ID,
		Line: line, Expires: time.Now().Add(heldFor).UTC(),
	}}
	if err := disk.Save(h.path(spec.ID), job); err != nil {
		return err
	}
	h.jobs = append(h.jobs, job)
	h.spool.Touch()
	return nil
}

// decide stores the first answer, and reports whether the ask is known.
func (h *heldJobs) decide(fingerprint string, approve bool) (job heldJob, known bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.jobs, func(job heldJob) bool { return job.Ask.Fingerprint == fingerprint })
	if i < 0 {
		return job, false, nil
	}
	switch job = h.jobs[i]; {
	case job.Approved != nil && *job.Approved != approve:
		return job, true, errors.New("this was already answered differently")
	case job.Approved != nil:
		return job, true, nil
	}
	if h.started(job.Spec.ID) || time.Now().After(job.Ask.Expires) {
		return job, false, nil
	}
	job.Approved = &approve
	if err := disk.Save(h.path(job.Spec.ID), job); err != nil {
		return job, true, err
	}
	h.jobs[i] = job
	h.spool.Touch()
	return job, true, nil
}

// drop forgets a job that has ended.
func (h *heldJobs) drop(id string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := h.index(id)
	if i < 0 {
		return nil
	}
	if err := errors.Join(os.RemoveAll(h.path(id)), disk.SyncDir(h.dir)); err != nil {
		return err
	}
	h.jobs = slices.Delete(h.jobs, i, i+1)
	return nil
}

// waiting returns the jobs that have neither started nor ended, oldest first.
func (h *heldJobs) waiting() []heldJob {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unstarted()
}

func (h *heldJobs) unstarted() []heldJob {
	return slices.DeleteFunc(slices.Clone(h.jobs), func(job heldJob) bool { return h.started(job.Spec.ID) })
}

// state is the spool's, with the calls, and the waiting jobs as queued ones.
func (h *heldJobs) state(calls func() []link.JobState) (link.State, <-chan struct{}, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	state, changed, err := h.spool.State()
	state.Jobs = append(state.Jobs, calls()...)
	for _, held := range h.jobs {
		if !slices.ContainsFunc(state.Jobs, func(job link.JobState) bool { return job.ID == held.Spec.ID }) {
			queued := link.JobState{ID: held.Spec.ID, Status: record.JobQueued, Progress: "waiting for approval", ExitCode: -1}
			state.Jobs = append(state.Jobs, queued)
		}
	}
	return state, changed, err
}
