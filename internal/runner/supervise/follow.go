package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/record"
)

// follow lists a job and keeps its state current. The supervisor is nil unless
// this process has just started one for that job alone.
func (s *Spool) follow(id string, supervisor *os.Process) error {
	j := &job{state: s.running(id)}
	events, err := openFIFO(filepath.Join(s.jobDir(id), eventsFIFO), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		j.state = s.ended(id, 0)
	} else if err != nil {
		return fmt.Errorf("follow %s: %w", id, err)
	}
	j.events = events
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[id] = j
	s.announce()
	if events != nil {
		go s.listen(id, j, supervisor)
	}
	return nil
}

// listen sleeps on the events FIFO. A byte means more output, and its end means
// that the supervisor has finished or died, whatever became of its PID.
func (s *Spool) listen(id string, j *job, supervisor *os.Process) {
	session := 0
	if supervisor != nil {
		// Until it is reaped, no other process can get its number.
		session = supervisor.Pid
		defer supervisor.Wait() //nolint:errcheck // the result file says how the job ended
	}
	defer j.events.Close()
	pokes := make([]byte, 4096)
	for {
		switch _, err := j.events.Read(pokes); {
		case err == nil:
			s.update(j, s.running(id))
		case errors.Is(err, io.EOF):
			s.update(j, s.ended(id, session))
			return
		default:
			return // the spool was closed
		}
	}
}

func (s *Spool) running(id string) link.JobState {
	state := link.JobState{ID: id, Status: record.JobRunning, ExitCode: -1}
	if info, err := os.Stat(filepath.Join(s.jobDir(id), outputFile)); err == nil {
		state.Output = info.Size()
	}
	if progress, err := os.ReadFile(filepath.Join(s.jobDir(id), progressFile)); err == nil {
		state.Progress = string(progress)
	}
	return state
}

// ended gives the state of a job whose supervisor is gone.
func (s *Spool) ended(id string, session int) link.JobState {
	dir := s.jobDir(id)
	var r result
	if disk.Load(filepath.Join(dir, resultFile), &r) != nil {
		var h header
		if disk.Load(filepath.Join(dir, headerFile), &h) == nil {
			killLeftovers(h.Mark, session)
			killTagged(h.Tag)
		}
		// A result that cannot be stored is made again at the next start.
		r, _ = saveResult(dir, record.ReasonInterrupted, -1, "interrupted by a crash or a reboot, and not run again")
	}
	state := s.running(id)
	state.Status = record.JobDone
	if r.Reason != "" {
		state.Status = record.JobFailed
	}
	state.Reason, state.ExitCode, state.Ended = r.Reason, r.ExitCode, r.Ended
	state.Summary, state.Excerpt = r.Summary, r.Excerpt
	return state
}

func (s *Spool) update(j *job, state link.JobState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.state != state {
		j.state = state
		s.announce()
	}
}

// announce wakes every watcher. The caller holds s.mu.
func (s *Spool) announce() {
	s.changes++
	close(s.changed)
	s.changed = make(chan struct{})
}

// Touch gives the state a new version, for a change in what lies beside the jobs.
func (s *Spool) Touch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announce()
}

// Holder returns the [Spec.Holder] of a job that is not yet released.
func (s *Spool) Holder(id string) string {
	var h header
	if _, known := s.Job(id); known {
		_ = disk.Load(filepath.Join(s.jobDir(id), headerFile), &h) // one that never started has none
	}
	return h.Holder
}

// Job returns the state of a job that was started and not yet released.
func (s *Spool) Job(id string) (link.JobState, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j, known := s.jobs[id]
	if !known {
		return link.JobState{}, false
	}
	return j.state, true
}

// State returns all jobs in the order of their IDs, and a channel that is
// closed at the next change. A closed spool answers [link.ErrAway].
func (s *Spool) State() (link.State, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return link.State{}, nil, link.ErrAway
	}
	state := link.State{Version: fmt.Sprintf("%s.%d", s.life, s.changes), Jobs: make([]link.JobState, 0, len(s.jobs))}
	for _, j := range s.jobs {
		state.Jobs = append(state.Jobs, j.state)
	}
	slices.SortFunc(state.Jobs, func(a, b link.JobState) int { return strings.Compare(a.ID, b.ID) })
	return state, s.changed, nil
}

// Wait returns once a job has ended.
func (s *Spool) Wait(ctx context.Context, id string) (link.JobState, error) {
	for {
		_, changed, err := s.State()
		if err != nil {
			return link.JobState{}, err
		}
		state, known := s.Job(id)
		if !known {
			return state, fmt.Errorf("this runner has no job %.120q", id)
		}
		if state.Status.Ended() {
			return state, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state, ctx.Err()
		}
	}
}
