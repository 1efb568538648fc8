package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"earshot/internal/runner/parcel"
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
	cmd, control, err := initCommand(p, stageInit)
	if err != nil {
		return exitSetup, err
	}
	defer control.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr

	signals := make(chan os.Signal, len(stopSignals))
	signal.Notify(signals, stopSignals...)
	runtime.LockOSThread() // --die-with-parent watches the thread that forked
	if err := startWithSignalsBlocked(cmd); err != nil {
		return exitSetup, fmt.Errorf("start %s: %w", p.Kind, err)
	}
	parcel.Close(cmd.ExtraFiles)
	go func() {
		// These fail only when the init is gone, which the wait reports.
		if parcel.Send(control, p) != nil || p.Kind == Bubblewrap && relayListeners(control, p.Routes) != nil {
			return
		}
		for parcel.Send(control, (<-signals).(syscall.Signal)) == nil {
		}
	}()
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

// initCommand returns the command for a stage that starts the commands, and the
// socket that leads to it. What that stage leaves behind falls to the caller.
func initCommand(p *Plan, stage string) (*exec.Cmd, *net.UnixConn, error) {
	if err := adoptOrphans(); err != nil {
		return nil, nil, err
	}
	control, other, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.Command(runningProgram)
	cmd.Args[0], cmd.ExtraFiles = cmp.Or(p.Self, "earshot"), []*os.File{other}
	if p.Kind == Bubblewrap {
		if cmd, err = bubblewrap(p, other); err != nil {
			return nil, nil, err
		}
	}
	// Empty, because bubblewrap's own environment stays readable from inside.
	cmd.Args, cmd.Env = append(cmd.Args, stage), []string{}
	return cmd, control, nil
}

// socketPair returns a connection, and its other end as a file to hand on.
func socketPair() (*net.UnixConn, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	conn, err := parcel.Conn[*net.UnixConn](os.NewFile(uintptr(pair[0]), "control"))
	if err != nil {
		unix.Close(pair[1])
		return nil, nil, err
	}
	return conn, os.NewFile(uintptr(pair[1]), "control"), nil
}
