package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"earshot/internal/runner/parcel"
)

// A resident is the init of a machine. It knows no secret and no job's ID, and
// hears only the process that made the machine: no command can reach its socket.
type resident struct {
	plan  *Plan
	guard *guard
	tag   Tag
	// confined takes what must run on the one thread that is confined.
	confined chan func()

	// mu keeps a command from being reaped before it is in commands.
	mu       sync.Mutex
	commands map[int]chan unix.WaitStatus
}

// reside serves requests until its maker is gone, and then ends every process.
func reside() (int, error) {
	// Nothing that a command sends may end the machine. Ignored signals would pass to the commands.
	signal.Notify(make(chan os.Signal, 1))
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)
	control, p, err := beginInit()
	if err == nil && p.Kind == Bubblewrap {
		err = checkTmp(p)
	}
	if err != nil {
		return exitSetup, err
	}
	r := &resident{plan: p, guard: &guard{view: p.View}, tag: TagOf(0), confined: make(chan func()), commands: map[int]chan unix.WaitStatus{}}
	if err := errors.Join(r.guard.relay(nil), r.confine()); err != nil {
		return exitSetup, err
	}
	_ = parcel.Send(control, answer{}) // if the maker is gone, the next read says so
	go func() {
		for range childEnded {
			r.reap()
		}
	}()
	for {
		var req request
		files, err := parcel.Receive(control, &req)
		if err != nil {
			r.mu.Lock() // for good, so that nothing more starts
			sweep()
			return 0, nil
		}
		go r.serve(req, files)
	}
}

// confine starts the thread that all commands descend from. Under Landlock that
// puts them in one domain, where they can signal each other.
func (r *resident) confine() error {
	ready := make(chan error)
	go onSpareThread(func() {
		ready <- confineThread(r.plan, r.guard)
		for work := range r.confined {
			work()
		}
	})
	return <-ready
}

// serve answers on the first file. A failure to do so means that nobody waits any more.
func (r *resident) serve(req request, files []*os.File) {
	defer parcel.Close(files)
	if len(files) == 0 {
		return
	}
	conn, err := parcel.Conn[*net.UnixConn](files[0])
	if err != nil {
		return
	}
	defer conn.Close()
	switch req.Ask {
	case askStart:
		err = r.run(conn, req, files[1:])
	case askListen:
		_ = sendListener(conn, req.Address)
	case askDial:
		err = r.dial(conn, req.Address.Port())
	case askRoutes:
		err = parcel.Send(conn, failure(r.guard.relay(req.Routes)))
	case askPorts:
		err = parcel.Send(conn, answer{Ports: r.ports()})
	case askBusy:
		err = parcel.Send(conn, answer{Busy: r.reap()})
	}
	if err != nil {
		_ = parcel.Send(conn, failure(err))
	}
}

// run answers twice: with the process, and with how it ended.
func (r *resident) run(conn *net.UnixConn, req request, output []*os.File) error {
	if len(output) != 1 {
		return errors.New("the sandbox has run out of open files")
	}
	process, ended, err := r.start(req, output[0])
	output[0].Close()
	if err != nil {
		return err
	}
	err = parcel.Send(conn, answer{}, process)
	process.Close()
	if err != nil {
		return err
	}
	status := <-ended
	if r.plan.Kind != Off {
		status = unix.WaitStatus(exitCode(status) << 8) // as in a sandbox for one command
	}
	return parcel.Send(conn, answer{Status: syscall.WaitStatus(status)})
}

func (r *resident) start(req request, output *os.File) (process *os.File, ended chan unix.WaitStatus, err error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, nil, err
	}
	defer null.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := errors.Join(syscall.SetNonblock(int(output.Fd()), false), req.Tag.Wear()); err != nil {
		return nil, nil, err
	}
	defer r.tag.Wear() //nolint:errcheck // it has just worked with another
	pid, handle, done := 0, -1, make(chan struct{})
	r.confined <- func() {
		defer close(done)
		pid, err = syscall.ForkExec(req.Argv[0], req.Argv, &syscall.ProcAttr{
			Dir: req.Dir, Env: req.Env, Files: []uintptr{null.Fd(), output.Fd(), output.Fd()},
			Sys: &syscall.SysProcAttr{Setpgid: true, PidFD: &handle},
		})
	}
	if <-done; err != nil {
		return nil, nil, fmt.Errorf("run %s in its working folder: %w", filepath.Base(req.Argv[0]), err)
	}
	r.commands[pid] = make(chan unix.WaitStatus, 1)
	return os.NewFile(uintptr(handle), "process"), r.commands[pid], nil
}

// reap collects the children that have ended, and reports whether any is left.
func (r *resident) reap() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil || pid == 0:
			return err == nil
		case r.commands[pid] != nil:
			r.commands[pid] <- status
			delete(r.commands, pid)
		}
	}
}

// ports returns those on which only the machine's processes listen. Under
// bubblewrap the relays are among them.
func (r *resident) ports() (ports []int) {
	owns := r.guard.owns
	switch r.plan.Kind {
	case Bubblewrap:
		owns = func([]string) bool { return true }
	case Off:
		owns = r.holders().owns
	}
	for port, inodes := range tcpListeners() {
		if owns(inodes) {
			ports = append(ports, int(port))
		}
	}
	slices.Sort(ports)
	return ports
}

// holders returns a guard that knows the sockets of unconfined processes, which none has watched.
func (r *resident) holders() *guard {
	g := new(guard)
	for _, pid := range processes() {
		if TagOf(pid).Machine() != r.tag {
			continue
		}
		fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is well formed
		for _, fd := range fds {
			link, _ := os.Readlink(fd)
			if inode, ok := strings.CutPrefix(link, "socket:["); ok {
				g.own.Store(strings.TrimSuffix(inode, "]"), true)
			}
		}
	}
	return g
}

func (r *resident) dial(conn *net.UnixConn, port uint16) (err error) {
	if !slices.Contains(r.ports(), int(port)) {
		return ErrNoServer
	}
	for _, host := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		if server, err := net.DialTimeout("tcp", netip.AddrPortFrom(host, port).String(), dialWait); err == nil {
			defer server.Close()
			return parcel.Send(conn, answer{}, server.(*net.TCPConn))
		}
	}
	return errors.New("its server takes no connection on 127.0.0.1 or ::1")
}
