package supervise

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"earshot/internal/disk"
	"earshot/internal/record"
	"earshot/internal/redact"
)

// reportEvery is the least time between two reports of new output.
const reportEvery = 250 * time.Millisecond

// Reexec supervises a job or keeps a machine, and exits, if that is what this
// process was started for. Call it first in main and in TestMain.
func Reexec() {
	if len(os.Args) != 3 || os.Args[1] != helperArgument && os.Args[1] != keeperArgument {
		return
	}
	work := superviseAlone
	if os.Args[1] == keeperArgument {
		work = keep
	}
	if err := work(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "earshot: supervise a job:", err)
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit would sleep for a second under the race detector
}

// superviseAlone supervises the one job of this process.
func superviseAlone(dir string) error {
	// A command that inherited the events FIFO would keep its job looking alive.
	syscall.CloseOnExec(eventsFD)
	syscall.CloseOnExec(controlFD)
	s := newSupervisor(dir, fifoFile(eventsFD, eventsFIFO), fifoFile(controlFD, controlFIFO))
	defer s.events.Close()
	signals := stopSignals()
	go func() { s.stop(interruptedBy(<-signals)) }()
	var o order
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return err
	}
	known, err := followSecrets(dir, o)
	if o.Version != formatVersion {
		err = errReplaced
	}
	s.spec, s.known = o.Spec, known
	return s.supervise(func(output *os.File) (processes, error) {
		if err != nil {
			return nil, err
		}
		return startCommand(o, output)
	})
}

var errReplaced = errors.New("another version has replaced Earshot; restart it")

func stopSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	return signals
}

func interruptedBy(signal os.Signal) stop {
	return stop{record.ReasonInterrupted, fmt.Sprintf("interrupted from outside (%s), and not run again", signal)}
}

// A supervisor sees one job through.
type supervisor struct {
	dir    string
	spec   Spec
	known  *redact.Set
	events *os.File
	// stops holds the first reason to end the job early.
	stops chan stop
}

func newSupervisor(dir string, events, control *os.File) *supervisor {
	s := &supervisor{dir: dir, events: events, stops: make(chan stop, 1)}
	go func() {
		if _, err := control.Read(make([]byte, 1)); err == nil {
			s.stop(cancelled)
		}
	}()
	return s
}

// processes are those of one job.
type processes interface {
	// await returns when the command has exited, or with a stop that came first.
	await(stops <-chan stop) stop
	// end ends those that may not outlive the job. It says how much longer its output may take.
	end(grace time.Duration) time.Duration
	// leave takes over the pipe of their output.
	leave(pipe *os.File)
	// exitCode is -1 unless the command exited by itself.
	exitCode() int
}

// A stop is why a job fails, and the words that open its summary.
type stop struct {
	reason record.JobReason
	cause  string
}

var cancelled = stop{record.ReasonCancelled, "cancelled"}

// outcome is the stop of a command that was left to end.
func outcome(status syscall.WaitStatus) stop {
	switch {
	case status.Signaled():
		return stop{record.ReasonExit, fmt.Sprintf("ended by signal %d (%s)", status.Signal(), status.Signal())}
	case status.ExitStatus() != 0:
		return stop{reason: record.ReasonExit}
	}
	return stop{}
}

func (s *supervisor) stop(why stop) {
	select {
	case s.stops <- why:
	default:
	}
}

// supervise runs the job and stores its result.
func (s *supervisor) supervise(start func(output *os.File) (processes, error)) error {
	why, exitCode, err := s.run(start)
	if err != nil {
		why, exitCode = stop{record.ReasonExit, "could not start: " + explainWrite(err)}, -1
	}
	_, err = saveResult(s.dir, why.reason, exitCode, why.cause)
	return err
}

// run returns when the job has ended and its output is on disk. An error means
// that the command never started.
func (s *supervisor) run(start func(*os.File) (processes, error)) (why stop, exitCode int, err error) {
	file, err := os.OpenFile(filepath.Join(s.dir, outputFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return why, 0, err
	}
	defer file.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return why, 0, err
	}
	job, err := start(writer)
	writer.Close()
	if err != nil {
		reader.Close()
		return why, 0, err
	}
	log := newCappedLog(file, s.spec.Head, s.spec.Tail)
	stored := make(chan error, 1)
	go func() { stored <- s.store(reader, log) }()
	stopReporting := s.startReporting(log)

	limit := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(s.spec.Timeout.String())
	deadline := time.AfterFunc(s.spec.Timeout, func() { s.stop(stop{record.ReasonTimedOut, "timed out after " + limit}) })
	why = job.await(s.stops)
	deadline.Stop()
	// A process that outlives the job may hold the pipe, so do not wait for its end.
	more := job.end(s.spec.Grace)
	_ = reader.SetReadDeadline(time.Now().Add(more))
	err = <-stored
	job.leave(reader)
	if err = errors.Join(err, log.Close()); log.total > 0 {
		err = errors.Join(err, file.Sync())
	}
	stopReporting()
	s.saveProgress(log)
	if err != nil {
		why = outputLost(err)
	}
	return why, job.exitCode(), nil
}

func outputLost(err error) stop {
	return stop{record.ReasonInterrupted, "its output could not be stored: " + explainWrite(err)}
}

// store scrubs the command's output into the log.
func (s *supervisor) store(pipe *os.File, log io.Writer) error {
	scrubbed := redact.Following(s.known.Scrubber, log)
	var output io.Reader = withoutNoise{&drainer{pipe: pipe}}
	if s.spec.Notice != "" {
		output = io.MultiReader(strings.NewReader("[earshot: "+s.spec.Notice+"]\n"), output)
	}
	_, err := io.Copy(scrubbed, output)
	if err != nil {
		s.stop(outputLost(err))
		pipe.Close() // so that the command does not block on it
	}
	err = errors.Join(err, scrubbed.Close())
	if findings := scrubbed.Findings(); len(findings) > 0 {
		// The values are hidden either way, so this is no reason to fail the job.
		_ = disk.Save(filepath.Join(s.dir, findingsFile), findings)
	}
	return err
}

// A drainer reads a pipe until its deadline, and then only what it still holds.
type drainer struct {
	pipe    *os.File
	drained int
}

// maxPipeSize is the most that a pipe can hold without privileges.
const maxPipeSize = 1 << 20

func (d *drainer) Read(p []byte) (int, error) {
	n, err := d.pipe.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := d.pipe.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) }) != nil || n <= 0 || d.drained >= maxPipeSize {
		return 0, io.EOF
	}
	d.drained += n
	return n, nil
}

// startReporting tells the runner of new output. A quiet job wakes nobody.
func (s *supervisor) startReporting(log *cappedLog) (stop func()) {
	events := int(s.events.Fd())
	_ = syscall.SetNonblock(events, true) // fails only for a bad descriptor
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-log.grew:
			case <-done:
				return
			}
			s.saveProgress(log)
			// This fails when the FIFO is full, and so has a poke waiting already.
			_, _ = syscall.Write(events, []byte{'o'})
			select {
			case <-time.After(reportEvery):
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// saveProgress may fail: the line is a courtesy.
func (s *supervisor) saveProgress(log *cappedLog) {
	path := filepath.Join(s.dir, progressFile)
	if line := log.progress(); line != "" && os.WriteFile(path+".new", []byte(line), 0o600) == nil {
		_ = os.Rename(path+".new", path)
	}
}
