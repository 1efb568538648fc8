package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// stopSignals are meant for the command. No stage of the sandbox may die of
// them, since that would cut the command's clean-up short.
var stopSignals = []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT}

// launch is the stage outside the sandbox. Over a control socket it sends the
// init the plan and then any signals, and gets back the listeners to relay.
func launch() (int, error) {
	p, err := inheritedPlan()
	if err != nil {
		return exitSetup, err
	}
	if err := adoptOrphans(); err != nil {
		return exitSetup, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return exitSetup, err
	}
	control, err := controlSocket(pair[0])
	if err != nil {
		return exitSetup, err
	}
	defer control.Close()

	cmd := exec.Command(runningProgram, stageInit)
	cmd.Args[0] = p.Self
	cmd.ExtraFiles = []*os.File{os.NewFile(uintptr(pair[1]), "control")}
	if p.Kind == Bubblewrap {
		if cmd, err = bubblewrap(p, cmd.ExtraFiles[0]); err != nil {
			return exitSetup, err
		}
	}
	// Empty, because bubblewrap's own environment stays readable from inside.
	cmd.Env = []string{}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr

	signals := make(chan os.Signal, len(stopSignals))
	signal.Notify(signals, stopSignals...)
	runtime.LockOSThread() // --die-with-parent watches the thread that forked
	if err := startWithSignalsBlocked(cmd); err != nil {
		return exitSetup, fmt.Errorf("start %s: %w", p.Kind, err)
	}
	for _, file := range cmd.ExtraFiles {
		file.Close()
	}
	go func() {
		// A write fails only when the init is gone, which the wait reports.
		out := gob.NewEncoder(control)
		for err := out.Encode(p); err == nil; {
			err = out.Encode((<-signals).(syscall.Signal))
		}
	}()
	go relayListeners(control, p.Routes)
	return waitAndSweep(cmd.Process.Pid), nil
}

// startWithSignalsBlocked starts cmd with the stop signals blocked, which bubblewrap keeps and
// Go's runtime undoes in the init. Ignoring them would lose one sent meanwhile.
func startWithSignalsBlocked(cmd *exec.Cmd) error {
	var blocked, before unix.Sigset_t
	for _, sig := range stopSignals {
		blocked.Val[0] |= 1 << (sig.(syscall.Signal) - 1)
	}
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before); err != nil {
		return err
	}
	return errors.Join(cmd.Start(), unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil))
}

func controlSocket(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	control, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, fmt.Errorf("descriptor %d is not the control socket", fd)
	}
	return control, nil
}
