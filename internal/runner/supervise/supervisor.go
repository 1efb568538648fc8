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

// Reexec supervises a job and exits, if that is what this process was started
// for. Call it first in main and in TestMain.
func Reexec() {
	if len(os.Args) != 3 || os.Args[1] != helperArgument {
		return
	}
	// A command that inherited the events FIFO would keep its job looking alive.
	syscall.CloseOnExec(eventsFD)
	syscall.CloseOnExec(controlFD)
	s := &supervisor{dir: os.Args[2], stops: make(chan stop, 1)}
	if err := s.supervise(); err != nil {
		fmt.Fprintln(os.Stderr, "earshot: supervise a job:", err)
		os.Exit(1)
	}
	syscall.Close(eventsFD)
	os.Exit(0)
}

type supervisor struct {
	dir string
	order
	// stops holds the first reason to end the job early.
	stops chan stop
}

// A stop is why a job fails, and the words that open its summary.
type stop struct {
	reason record.JobReason
	cause  string
}

func (s *supervisor) stop(reason record.JobReason, cause string) {
	select {
	case s.stops <- stop{reason, cause}:
	default:
	}
}

func (s *supervisor) supervise() error {
	s.listenForStops()
	if err := json.NewDecoder(os.Stdin).Decode(&s.order); err != nil {
		return err
	}
	why, exitCode, err := s.run()
	if err != nil {
		why, exitCode = stop{record.ReasonExit, "could not start: " + explainWrite(err)}, -1
	}
	_, err = saveResult(s.dir, why.reason, exitCode, why.cause)
	return err
}

func (s *supervisor) listenForStops() {
	go func() {
		if _, err := fifoFile(controlFD, controlFIFO).Read(make([]byte, 1)); err == nil {
			s.stop(record.ReasonCancelled, "cancelled")
		}
	}()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		s.stop(record.ReasonInterrupted, fmt.Sprintf("interrupted from outside (%s), and not run again", <-signals))
	}()
}

// run returns when the job's processes are gone and its output is on disk. An
// error means that the command never started.
func (s *supervisor) run() (why stop, exitCode int, err error) {
	if s.Version != formatVersion {
		return why, 0, errors.New("another version has replaced Earshot; restart it")
	}
	file, err := os.OpenFile(filepath.Join(s.dir, outputFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return why, 0, err
	}
	defer file.Close()
	known, err := s.followSecrets()
	if err != nil {
		return why, 0, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return why, 0, err
	}
	cmd, err := startCommand(s.order, writer)
	writer.Close()
	if err != nil {
		return why, 0, err
	}
	log := newCappedLog(file, s.Spec.Head, s.Spec.Tail)
	stored := make(chan error, 1)
	go func() { stored <- s.store(reader, known, log) }()
	stopReporting := s.startReporting(log)

	why = s.await(cmd)
	cmd.end(s.Spec.Grace)
	// A process outside the job may have been handed the pipe, so do not wait for its end.
	_ = reader.SetReadDeadline(time.Now())
	err = errors.Join(<-stored, log.Close(), file.Sync())
	stopReporting()
	s.saveProgress(log)
	if err != nil {
		why = outputLost(err)
	}
	return why, cmd.exitCode(), nil
}

func outputLost(err error) stop {
	return stop{record.ReasonInterrupted, "its output could not be stored: " + explainWrite(err)}
}

// await returns when the command has exited or has to be stopped.
func (s *supervisor) await(cmd *command) stop {
	limit := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(s.Spec.Timeout.String())
	defer time.AfterFunc(s.Spec.Timeout, func() { s.stop(record.ReasonTimedOut, "timed out after "+limit) }).Stop()
	for !cmd.exited {
		select {
		case <-cmd.childEnded:
			cmd.reap()
		case why := <-s.stops:
			// A command that finished first keeps its own outcome.
			if cmd.reap(); !cmd.exited {
				return why
			}
		}
	}
	switch {
	case cmd.status.Signaled():
		return stop{record.ReasonExit, fmt.Sprintf("ended by signal %d (%s)", cmd.status.Signal(), cmd.status.Signal())}
	case cmd.status.ExitStatus() != 0:
		return stop{reason: record.ReasonExit}
	}
	return stop{}
}

// store scrubs the command's output into the log.
func (s *supervisor) store(pipe *os.File, known *redact.Set, log io.Writer) error {
	scrubbed := redact.Following(known.Scrubber, log)
	var output io.Reader = &drainer{pipe: pipe}
	if s.Spec.Notice != "" {
		output = io.MultiReader(strings.NewReader("[earshot: "+s.Spec.Notice+"]\n"), output)
	}
	_, err := io.Copy(scrubbed, output)
	if err != nil {
		why := outputLost(err)
		s.stop(why.reason, why.cause)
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
	_ = syscall.SetNonblock(eventsFD, true) // fails only for a bad descriptor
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
			_, _ = syscall.Write(eventsFD, []byte{'o'})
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
