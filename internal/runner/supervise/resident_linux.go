package supervise

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner/sandbox"
)

// maxLog is the size at which the log of a job's background processes begins again.
const maxLog = 1 << 20

// A residentJob is the processes of a job in a machine.
type residentJob struct {
	keeper *keeper
	tag    sandbox.Tag
	pid    int
	// log is where their output goes once the job has ended.
	log string
	// ended is closed once status or lost is set.
	ended   chan struct{}
	status  syscall.WaitStatus
	lost    error
	stopped bool
}

func (k *keeper) start(s *supervisor, c call, output *os.File) (processes, error) {
	box, err := k.box()
	if err != nil {
		return nil, err
	}
	// Failing the job would leave no way to end the process that has taken a port.
	if err := box.Route(c.Spec.Plan); err != nil {
		s.spec.Notice = strings.TrimSpace(s.spec.Notice + " Could not " + record.Line(err.Error(), 300) + ".")
	}
	process, err := box.Start(c.Spec.Plan, c.Lacks, c.Tag, output)
	if err != nil {
		return nil, err
	}
	j := &residentJob{keeper: k, tag: c.Tag, pid: process.PID, ended: make(chan struct{})}
	j.log = filepath.Join(c.Spec.Plan.Tmp, filepath.Base(c.Dir)+".log")
	go func() {
		defer close(j.ended)
		if j.status, j.lost = process.Wait(); j.lost != nil {
			box.Close()
		}
	}()
	return j, nil
}

func (j *residentJob) await(stops <-chan stop) stop {
	select {
	case <-j.ended:
	case why := <-stops:
		// A command that finished first keeps its own outcome.
		if j.stopped = !j.endsWithin(0); j.stopped {
			return why
		}
	}
	if j.lost != nil {
		return stop{record.ReasonInterrupted, "interrupted, as its sandbox was killed, and not run again"}
	}
	return outcome(j.status)
}

func (j *residentJob) endsWithin(limit time.Duration) bool {
	select {
	case <-j.ended:
		return true
	default:
	}
	select {
	case <-j.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

// end leaves alone what a command that exited has put in the background.
func (j *residentJob) end(grace time.Duration) time.Duration {
	if !j.stopped {
		return linger
	}
	find := func() []int {
		return withDescendants(processTable(), func(p process) bool {
			group, err := syscall.Getpgid(p.pid)
			return sandbox.TagOf(p.pid) == j.tag || p.pid == j.pid || err == nil && group == j.pid
		})
	}
	targets := find()
	if j.pid > 1 {
		targets = byGroup(targets, j.pid)
	}
	terminate(targets, find, grace)
	j.endsWithin(DefaultGrace) // for its exit code
	return 0
}

func (j *residentJob) exitCode() int {
	if !j.endsWithin(0) || j.lost != nil {
		return -1
	}
	return j.status.ExitStatus()
}

// leave reads on, so that no background process blocks or dies of writing.
func (j *residentJob) leave(pipe *os.File) {
	_ = pipe.SetReadDeadline(time.Time{})
	j.keeper.logs.Go(func() {
		defer pipe.Close()
		log := &backgroundLog{path: j.log}
		scrubbed := redact.Following(j.keeper.known.Scrubber, log)
		_, _ = io.Copy(scrubbed, pipe) // neither side has anyone to tell
		_ = scrubbed.Close()
		log.file.Close()
	})
}

// awaitLogs is brief, as a process outside the machine may have been handed a pipe.
func (k *keeper) awaitLogs() {
	written := make(chan struct{})
	go func() { k.logs.Wait(); close(written) }()
	select {
	case <-written:
	case <-time.After(time.Second):
	}
}

// A backgroundLog is a file among the Worker's temporary ones, made at the first
// write. It drops what it cannot store.
type backgroundLog struct {
	path string
	file *os.File
	size int
}

func (l *backgroundLog) Write(p []byte) (int, error) {
	// A job may have cleared the temporary files.
	if info, err := l.file.Stat(); len(p) > 0 && (err != nil || info.Sys().(*syscall.Stat_t).Nlink == 0) {
		l.file.Close()
		l.file, l.size = createAfresh(l.path), 0
	}
	if l.size += len(p); l.size > maxLog {
		_ = l.file.Truncate(0)
		_, _ = l.file.WriteString("[earshot: earlier output was cut here]\n")
		l.size = len(p)
	}
	_, _ = l.file.Write(p)
	return len(p), nil
}

// createAfresh opens nothing that a job has put there, and follows no link out of the Worker's folder.
func createAfresh(path string) *os.File {
	tmp := filepath.Dir(path)
	private, err := os.OpenRoot(filepath.Dir(tmp))
	if err != nil {
		return nil
	}
	defer private.Close()
	name := filepath.Join(filepath.Base(tmp), filepath.Base(path))
	_ = private.Remove(name) // there is hardly ever one
	file, _ := private.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	return file
}
