package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"earshot/internal/runner/parcel"
)

const controlFD = 3

// runInit is the command's parent. Under bubblewrap it is process 1 inside; under
// Landlock it stays outside and answers the calls that seccomp refers to it.
func runInit() (int, error) {
	direct := make(chan os.Signal, len(stopSignals))
	signal.Notify(direct, stopSignals...)
	control, p, err := beginInit()
	if err != nil {
		return exitSetup, err
	}
	if err := os.Chdir(p.View.Dir); err != nil {
		return exitSetup, err
	}
	g := &guard{view: p.View}
	if p.Kind == Bubblewrap {
		err = sendListeners(control, p.Routes)
	} else {
		err = g.relay(p.Routes)
	}
	if err != nil {
		return exitSetup, err
	}

	var command *os.Process
	code := exitSetup
	onSpareThread(func() {
		if err = confineThread(p, g); err != nil {
			return
		}
		select {
		case sig := <-direct: // too early to have reached the command
			code = 128 + int(sig.(syscall.Signal))
		default:
			command, code, err = start(p.Argv, p.Env)
		}
	})
	if command == nil {
		return code, err
	}
	go passSignals(command, direct, control)
	return waitAndSweep(command.Pid), nil
}

// beginInit reads the plan, and keeps this process's memory and descriptors from the commands.
func beginInit() (*net.UnixConn, *Plan, error) {
	control, err := parcel.Conn[*net.UnixConn](os.NewFile(controlFD, "control"))
	if err != nil {
		return nil, nil, err
	}
	p := new(Plan)
	if _, err := parcel.Receive(control, p); err != nil {
		return nil, nil, fmt.Errorf("read the plan: %w", err)
	}
	return control, p, errors.Join(adoptOrphans(), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.CloseRange(controlFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC))
}

// confineThread confines the calling thread. Only Landlock uses the guard.
func confineThread(p *Plan, g *guard) (err error) {
	switch p.Kind {
	case Bubblewrap:
		_, err = installFilter(namespacedFilter(), 0)
	case Off:
	default:
		err = confineWithLandlock(p, g)
	}
	return err
}

// onSpareThread runs f on a thread that ends with it. Landlock, seccomp and
// capabilities belong to a thread and pass to the processes that it starts.
func onSpareThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			f()
			return
		}
		onSpareThread(f) // the main thread cannot end
		runtime.UnlockOSThread()
	}()
	<-done
}

// start starts the command, or returns the exit code that a shell would give.
func start(argv, env []string) (*os.Process, int, error) {
	path := "/usr/local/bin:/usr/bin:/bin"
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			path = value
		}
	}
	if err := os.Setenv("PATH", path); err != nil {
		return nil, exitSetup, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append([]string{}, env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Start()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, 127, fmt.Errorf("%w; if it is installed, add its folder to read_paths", err)
	}
	return cmd.Process, 126, err
}

// passSignals hands the command the signals that only the launcher got. One that
// the init got too was sent to the whole tree or group, so the command has it
// already, and a second could abort its clean-up.
func passSignals(command *os.Process, direct <-chan os.Signal, launcher *net.UnixConn) {
	const directWait = 300 * time.Millisecond
	for {
		var sig syscall.Signal
		if _, err := parcel.Receive(launcher, &sig); err != nil {
			_ = command.Kill() // the launcher was killed; the sweep takes the rest
			return
		}
		select {
		case <-direct:
		case <-time.After(directWait):
			_ = command.Signal(sig) // it may have ended meanwhile
		}
	}
}
