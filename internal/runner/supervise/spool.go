// Package supervise runs jobs that outlive the process that started them.
//
// Start at [Open]. Each job runs under a detached supervisor, a copy of this
// program (see [Reexec]), which enforces the deadline, scrubs the output and
// leaves a result in the job's folder. An ID runs at most once, wherever a
// crash falls, and no process of a job is left when its result appears.
//
// A Worker's jobs run in its machine instead, whose one detached keeper does the
// same for each of them. What they put in the background stays until [Spool.EndMachines].
package supervise

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
)

// A Spool is a folder of jobs. One process at a time may have it open.
type Spool struct {
	dir      string
	released disk.Tombstones
	// life tells this opening's versions from those of every other.
	life string

	// claims orders the making and dropping of job folders. It is held over
	// disk writes, which is why readers use mu.
	claims sync.Mutex
	// known is what jobs scrub, encoded. It changes under claims.
	known []byte
	// displaced has the holders whose next job is told that their machine was replaced. It changes under claims.
	displaced map[string]bool

	mu   sync.Mutex
	jobs map[string]*job
	// machines has the oldest first.
	machines []*machine
	changes  uint64
	changed  chan struct{}
	closed   bool
}

type job struct {
	state link.JobState
	// events reaches its end when the supervisor does.
	events *os.File
}

// Open finds the jobs in dir again and follows those that still run.
func Open(dir string) (*Spool, error) {
	s := &Spool{dir: dir, life: rand.Text(), jobs: map[string]*job{}, displaced: map[string]bool{}, changed: make(chan struct{})}
	s.released = disk.Tombstones(filepath.Join(dir, "released"))
	if err := errors.Join(os.MkdirAll(s.jobDir(""), 0o700), os.MkdirAll(string(s.released), 0o700)); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.jobDir(""))
	if err != nil {
		return nil, err
	}
	if err := s.adoptMachines(); err != nil {
		s.Close()
		return nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if err := s.adopt(entry.Name()); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Spool) adopt(id string) error {
	if s.released.Has(id) {
		return os.RemoveAll(s.jobDir(id))
	}
	var h header
	if disk.Load(filepath.Join(s.jobDir(id), headerFile), &h) == nil && h.Version > formatVersion {
		return newerFormat(s.jobDir(id), h.Version)
	}
	return s.follow(id, nil)
}

func newerFormat(dir string, version int) error {
	return fmt.Errorf("%s was written by a newer Earshot (spool format %d; this one reads %d); upgrade Earshot", dir, version, formatVersion)
}

// Close stops following the jobs, which go on.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	for _, j := range s.jobs {
		if j.events != nil {
			j.events.Close()
		}
	}
	for _, m := range s.machines {
		m.line.Close()
	}
	s.announce()
}

func (s *Spool) jobDir(id string) string { return filepath.Join(s.dir, "jobs", id) }

// Start runs a job, unless the ID was started or stopped before. A failure to
// start leaves the ID out, as that of a runner's own script names no record.
func (s *Spool) Start(id string, spec Spec) error {
	for tries := 1; ; tries++ {
		err := s.start(id, spec)
		if !errors.Is(err, errMachineEnds) || tries == maxTries {
			return err
		}
		// This takes up to the grace, so no lock is held.
		s.AwaitEnding(spec.Holder)
	}
}

func (s *Spool) start(id string, spec Spec) error {
	if err := s.lockClaims(id); err != nil {
		return err
	}
	defer s.claims.Unlock()
	if _, known := s.Job(id); known {
		return nil
	}
	if err := s.CheckUnused(id); err != nil {
		return err
	}
	if err := s.claim(id); errors.Is(err, fs.ErrExist) {
		return s.follow(id, nil) // an earlier try started it and then failed to follow it
	} else if err != nil {
		return errors.New(explainWrite(err))
	}
	var supervisor *os.Process
	var err error
	if spec.Plan != nil {
		err = s.startInMachine(s.jobDir(id), spec)
	} else {
		supervisor, err = launch(s.jobDir(id), spec, s.known)
	}
	if err == nil {
		return s.follow(id, supervisor)
	}
	// Nothing ran, so the ID may be tried again.
	os.RemoveAll(s.jobDir(id))
	if errors.Is(err, errMachineEnds) {
		return err
	}
	return errors.New(explainWrite(err))
}

// CheckUnused refuses an ID that is malformed, or whose job was released.
func (s *Spool) CheckUnused(id string) error {
	if err := disk.CheckID(id); err != nil || !s.released.Has(id) {
		return err
	}
	return fmt.Errorf("%s has already ended, and a job never runs twice; start a new job", id)
}

// lockClaims takes s.claims, unless it returns an error.
func (s *Spool) lockClaims(id string) error {
	if err := disk.CheckID(id); err != nil {
		return err
	}
	s.claims.Lock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		s.claims.Unlock()
		return link.ErrAway
	}
	return nil
}

// claim uses up an ID: from here on, a crash leaves an interrupted job.
func (s *Spool) claim(id string) error {
	if err := os.Mkdir(s.jobDir(id), 0o700); err != nil {
		return err
	}
	return disk.SyncDir(s.jobDir(""))
}

// Stop asks a job to stop. An unknown ID becomes a job that was cancelled
// before it started.
func (s *Spool) Stop(id string) error { return s.Cancel(id, "cancelled before it started") }

// Cancel is [Spool.Stop] with the summary for a job that has not started.
func (s *Spool) Cancel(id, summary string) error {
	if err := s.lockClaims(id); err != nil {
		return err
	}
	defer s.claims.Unlock()
	if _, known := s.Job(id); known {
		return requestStop(s.jobDir(id))
	}
	if s.released.Has(id) {
		return nil
	}
	if err := s.claim(id); err != nil {
		return err
	}
	// Without a stored result the job reads as interrupted, and still never runs.
	_, _ = saveResult(s.jobDir(id), record.ReasonCancelled, -1, summary)
	return s.follow(id, nil)
}

// Read returns up to [link.MaxRead] bytes of a job's output from an offset.
func (s *Spool) Read(id string, offset int64) ([]byte, error) {
	if _, known := s.Job(id); !known {
		return nil, fmt.Errorf("this runner has no job %.120q", id)
	}
	if offset < 0 {
		return nil, fmt.Errorf("the offset %d is negative", offset)
	}
	output, err := os.Open(filepath.Join(s.jobDir(id), outputFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer output.Close()
	return io.ReadAll(io.NewSectionReader(output, offset, link.MaxRead))
}

// Findings says what was scrubbed from the output of a job that has ended.
func (s *Spool) Findings(id string) (findings []redact.Finding) {
	if _, known := s.Job(id); !known || disk.Load(filepath.Join(s.jobDir(id), findingsFile), &findings) != nil {
		return nil
	}
	return findings
}

// ForgetReleased frees the IDs of the jobs that were released before a time.
func (s *Spool) ForgetReleased(before time.Time) error {
	return s.released.Forget(before)
}

// Release drops an ended job, and remembers its ID.
func (s *Spool) Release(id string) error { return s.drop(id, true) }

// Discard drops an ended job whose ID nobody will use again.
func (s *Spool) Discard(id string) error { return s.drop(id, false) }

func (s *Spool) drop(id string, remember bool) error {
	if err := s.lockClaims(id); err != nil {
		return err
	}
	defer s.claims.Unlock()
	state, known := s.Job(id)
	if !known {
		return nil
	}
	if !state.Status.Ended() {
		return fmt.Errorf("%s is still running; stop it first", id)
	}
	if remember {
		if err := s.released.Bury(id, filepath.Join(s.jobDir(id), outputFile)); err != nil {
			return err
		}
	}
	s.mu.Lock()
	delete(s.jobs, id)
	s.announce()
	s.mu.Unlock()
	return os.RemoveAll(s.jobDir(id))
}
