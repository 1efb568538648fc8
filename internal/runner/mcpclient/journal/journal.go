// Package journal keeps each call of an MCP tool as a job on the runner.
//
// Start at [Open]. [Journal.Begin] stores a call before it is sent, so that an ID
// runs at most once wherever a crash falls. A [Call]'s task, question and answer
// survive a restart. The server's words are scrubbed before they are stored.
package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/record"
)

const formatVersion = 1

// Options is what a [Journal] needs.
type Options struct {
	Dir string
	// Scrub hides the secrets in a text that belongs to a job.
	Scrub func(id, text string) string
	// Touch is called after each change of [Journal.States].
	Touch func()
}

// A Journal is a folder with ID.json, ID.out and perhaps ID.files for each call,
// and released/ID for each that is over.
type Journal struct {
	options  Options
	released disk.Tombstones

	mu    sync.Mutex
	calls map[string]*Call
}

// Open finds the calls in a folder again.
func Open(options Options) (*Journal, error) {
	j := &Journal{options: options, released: disk.Tombstones(filepath.Join(options.Dir, "released")), calls: map[string]*Call{}}
	if err := os.MkdirAll(string(j.released), 0o700); err != nil {
		return nil, err
	}
	names, _ := fs.Glob(os.DirFS(options.Dir), "*.json") // the pattern is well formed
	for _, name := range names {
		c := j.newCall(strings.TrimSuffix(name, ".json"))
		if err := disk.Load(c.path(".json"), &c.record); err != nil || c.record.Version > formatVersion {
			return nil, fmt.Errorf("%s is damaged or from a newer Earshot; upgrade, or remove it", c.path(".json"))
		}
		j.calls[c.ID] = c
	}
	return j, nil
}

func (j *Journal) newCall(id string) *Call {
	return &Call{
		ID: id, options: j.options,
		changed: make(chan struct{}, 1), answered: make(chan struct{}, 1), asking: make(chan struct{}, 1),
	}
}

// CheckUnused refuses an ID that is malformed, or whose call was released.
func (j *Journal) CheckUnused(id string) error {
	if err := disk.CheckID(id); err != nil {
		return err
	}
	if j.released.Has(id) {
		return fmt.Errorf("%s has already ended, and a call is never made twice; make a new one", id)
	}
	return nil
}

// Begin stores a call that [Journal.Find] does not know. One ID must not be begun
// by two callers at once.
func (j *Journal) Begin(id string, first Record) (*Call, error) {
	if err := j.CheckUnused(id); err != nil {
		return nil, err
	}
	c := j.newCall(id)
	c.record = first
	c.record.Version = formatVersion
	if err := disk.Save(c.path(".json"), c.record); err != nil {
		return nil, fmt.Errorf("the call could not be stored, so it was not made: %w", err)
	}
	j.mu.Lock()
	j.calls[id] = c
	j.mu.Unlock()
	j.options.Touch()
	return c, nil
}

// Find returns a call that was begun and not yet released, or nil.
func (j *Journal) Find(id string) *Call {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.calls[id]
}

func (j *Journal) all() []*Call {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.SortedFunc(maps.Values(j.calls), func(a, b *Call) int { return strings.Compare(a.ID, b.ID) })
}

// Unfinished returns the calls that have not ended.
func (j *Journal) Unfinished() []*Call {
	return slices.DeleteFunc(j.all(), func(c *Call) bool { return c.Record().End != nil })
}

// States returns every call as a job.
func (j *Journal) States() (states []link.JobState) {
	for _, c := range j.all() {
		states = append(states, c.State())
	}
	return states
}

// Release drops an ended call, and remembers its ID for good.
func (j *Journal) Release(c *Call) error {
	if c.State().Status == record.JobRunning {
		return fmt.Errorf("%s is still running; stop it first", c.ID)
	}
	if err := errors.Join(os.RemoveAll(c.path(".out")), os.RemoveAll(c.path(".files"))); err != nil {
		return err
	}
	if err := j.released.Bury(c.ID, c.path(".json")); err != nil {
		return err
	}
	j.mu.Lock()
	delete(j.calls, c.ID)
	j.mu.Unlock()
	j.options.Touch()
	return nil
}

// ForgetReleased frees the IDs of the calls that were released before a time.
func (j *Journal) ForgetReleased(before time.Time) error {
	return j.released.Forget(before)
}
