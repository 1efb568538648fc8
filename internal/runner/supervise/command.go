package supervise

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// linger is how long the children that a command leaves behind may take to
// finish by themselves, as the tee of `cmd > >(tee log)` does.
const linger = 100 * time.Millisecond

// A command is a job's first process and all that descends from it.
type command struct {
	pid  int
	mark string
	// childEnded is a hint to call reap.
	childEnded chan os.Signal
	exited     bool
	status     syscall.WaitStatus
}

// startCommand starts the job with no input, and both outputs going to output.
func startCommand(o order, output *os.File) (*command, error) {
	if err := becomeReaper(); err != nil {
		return nil, fmt.Errorf("adopt its processes: %w", err)
	}
	if len(o.Spec.Argv) == 0 {
		return nil, errors.New("it has no command")
	}
	if _, err := os.Stat(o.Spec.Dir); err != nil {
		return nil, errors.New("its working folder is gone")
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	c := &command{mark: o.Mark, childEnded: make(chan os.Signal, 1)}
	signal.Notify(c.childEnded, syscall.SIGCHLD)
	// The parent-death signal is tied to the thread that forks.
	runtime.LockOSThread()
	c.pid, err = syscall.ForkExec(o.Spec.Argv[0], o.Spec.Argv, &syscall.ProcAttr{
		Dir:   o.Spec.Dir,
		Env:   append(o.Spec.Env, markVariable+"="+o.Mark),
		Files: []uintptr{null.Fd(), output.Fd(), output.Fd()},
		Sys:   commandAttributes(),
	})
	return c, err
}

// reap collects the children that have ended, and reports whether any is left.
func (c *command) reap() bool {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return false
		case pid == 0:
			return true
		case pid == c.pid && !c.exited:
			c.exited, c.status = true, status
		}
	}
}

// goneWithin reports whether the whole tree ends within the limit.
func (c *command) goneWithin(limit time.Duration) bool {
	deadline := time.After(limit)
	for c.reap() || !adoptsOrphans && len(jobProcesses(c.mark)) > 0 {
		select {
		case <-c.childEnded:
		case <-time.After(linger): // not every end of a descendant is signalled
		case <-deadline:
			return false
		}
	}
	return true
}

func (c *command) await(stops <-chan stop) stop {
	for !c.exited {
		select {
		case <-c.childEnded:
			c.reap()
		case why := <-stops:
			// A command that finished first keeps its own outcome.
			if c.reap(); !c.exited {
				return why
			}
		}
	}
	return outcome(c.status)
}

// end leaves no process of the job: TERM, then KILL after the grace.
func (c *command) end(grace time.Duration) time.Duration {
	if c.exited && c.goneWithin(linger) {
		return 0
	}
	// A suspended process sees TERM only once it is continued.
	signalAll(c.targets(), syscall.SIGTERM, syscall.SIGCONT)
	if !c.goneWithin(grace) {
		killAll(func() []int { return jobProcesses(c.mark) })
		c.reap()
	}
	return 0
}

func (c *command) leave(pipe *os.File) { pipe.Close() }

func (c *command) targets() []int {
	if c.exited { // the group's number may be another's by now
		return jobProcesses(c.mark)
	}
	return byGroup(jobProcesses(c.mark), c.pid)
}

func (c *command) exitCode() int {
	if !c.exited {
		return -1
	}
	return c.status.ExitStatus()
}
