package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"earshot/internal/runner/parcel"
)

const (
	// answerWait is how long a resident may take, before it counts as lost.
	answerWait = 30 * time.Second
	dialWait   = 5 * time.Second
)

// What a resident is asked.
const (
	askStart = iota + 1
	askListen
	askRoutes
	askDial
	askPorts
	askBusy
)

// A request travels with a socket of its own, on which it is answered.
type request struct {
	Ask       int
	Argv, Env []string
	Dir       string
	Tag       Tag
	Address   netip.AddrPort
	Routes    []route
}

type answer struct {
	Error  string
	Status syscall.WaitStatus
	Ports  []int
	Busy   bool
}

func failure(err error) answer {
	if err == nil {
		return answer{}
	}
	return answer{Error: err.Error()}
}

// errLost means that the resident has ended, or does not answer.
var errLost = errors.New("its sandbox has ended")

// receiveAnswer also returns the file that came with it, if any.
func receiveAnswer(conn *net.UnixConn) (a answer, file *os.File, err error) {
	files, err := parcel.Receive(conn, &a)
	switch {
	case err != nil:
		return a, nil, errLost
	case a.Error != "":
		return a, nil, errors.New(a.Error)
	case len(files) == 0:
		return a, nil, nil
	}
	return a, files[0], nil
}

// A Machine is a sandbox whose commands share their processes, their network and
// /tmp. It ends with the process that made it, which must have no other child.
type Machine struct {
	plan    *Plan
	process *os.Process
	relays  relays
	gone    chan struct{}

	sending sync.Mutex
	control *net.UnixConn
}

// Boot makes a machine for commands with plans like p. The caller wears the machine's [Tag].
func Boot(p *Plan) (*Machine, error) {
	cmd, control, err := initCommand(p, stageResident)
	if err != nil {
		return nil, err
	}
	complaints, err := memoryFile("")
	if err != nil {
		return nil, err
	}
	defer complaints.Close()
	cmd.Stderr = complaints
	m := &Machine{plan: p, control: control, gone: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(m.gone)
		runtime.LockOSThread() // --die-with-parent watches the thread that forked
		err := cmd.Start()
		if started <- err; err == nil {
			waitAndSweep(cmd.Process.Pid)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", p.Kind, err)
	}
	m.process = cmd.Process
	parcel.Close(cmd.ExtraFiles)
	_ = control.SetReadDeadline(time.Now().Add(answerWait))
	bare := *p
	bare.Argv, bare.Env = nil, nil
	_ = parcel.Send(control, &bare) // the answer is missing then
	if _, _, err := receiveAnswer(control); err != nil {
		m.Close()
		said, _ := io.ReadAll(io.NewSectionReader(complaints, 0, 1000))
		return nil, fmt.Errorf("the sandbox could not be set up: %s", bytes.TrimSpace(said))
	}
	return m, nil
}

// Gone is closed once the machine has ended, and none of its processes is left.
func (m *Machine) Gone() <-chan struct{} { return m.gone }

// Close kills every process of the machine, and waits for that.
func (m *Machine) Close() {
	_ = m.process.Kill() // it may have ended
	<-m.gone
}

// send returns the socket on which the request is answered.
func (m *Machine) send(req request, files ...syscall.Conn) (*net.UnixConn, error) {
	conn, other, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer other.Close()
	m.sending.Lock()
	defer m.sending.Unlock()
	deadline := time.Now().Add(answerWait)
	err = errors.Join(conn.SetDeadline(deadline), m.control.SetWriteDeadline(deadline))
	if err != nil || parcel.Send(m.control, req, append([]syscall.Conn{other}, files...)...) != nil {
		conn.Close()
		m.Close()
		return nil, errLost
	}
	return conn, nil
}

func (m *Machine) ask(req request) (answer, *os.File, error) {
	conn, err := m.send(req)
	if err != nil {
		return answer{}, nil, err
	}
	defer conn.Close()
	return receiveAnswer(conn)
}

// Route opens the ways out that p has, and closes all others. An error names those
// that could not be opened, such as one whose port a process has taken.
func (m *Machine) Route(p *Plan) (err error) {
	switch m.plan.Kind {
	case Landlock:
		_, _, err = m.ask(request{Ask: askRoutes, Routes: p.Routes})
	case Bubblewrap:
		err = m.relays.keep(p.Routes, func(address netip.AddrPort) (net.Listener, error) {
			conn, err := m.send(request{Ask: askListen, Address: address})
			if err != nil {
				return nil, err
			}
			defer conn.Close()
			return receiveListener(conn)
		})
	}
	return err
}

// A Process is a command that runs in a machine.
type Process struct {
	// PID is as the caller sees it, and is also that of the command's group. It is -1 if it ended at once.
	PID  int
	conn *net.UnixConn
}

// Start starts p's command, whose Argv[0] is a path, with no input and both
// outputs going to output. Lacks is what [Shape.Serves] returned.
func (m *Machine) Start(p *Plan, lacks []string, tag Tag, output *os.File) (*Process, error) {
	conn, err := m.send(request{Ask: askStart, Argv: p.Argv, Env: m.usable(p.Env, lacks), Dir: p.View.Dir, Tag: tag}, output)
	if err != nil {
		return nil, err
	}
	_, handle, err := receiveAnswer(conn)
	if errors.Is(err, errLost) {
		m.Close() // or the command could still start
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	defer handle.Close()
	_ = conn.SetDeadline(time.Time{})
	return &Process{procNumber(os.Getpid(), "fdinfo/"+strconv.Itoa(int(handle.Fd())), "Pid", 10), conn}, nil
}

// usable gives each variable that names a path which the machine lacks the value that the machine began with, if any.
func (m *Machine) usable(env, lacks []string) (kept []string) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if !slices.ContainsFunc(lacks, func(path string) bool { return strings.Contains(value, path) }) {
			kept = append(kept, pair)
		} else if i := slices.IndexFunc(m.plan.Env, func(old string) bool { return strings.HasPrefix(old, name+"=") }); i >= 0 {
			kept = append(kept, m.plan.Env[i])
		}
	}
	return kept
}

// Wait returns how the command ended. An error means that the machine has.
func (p *Process) Wait() (syscall.WaitStatus, error) {
	defer p.conn.Close()
	a, _, err := receiveAnswer(p.conn)
	return a.Status, err
}

// Busy reports whether any process runs in the machine.
func (m *Machine) Busy() bool {
	a, _, _ := m.ask(request{Ask: askBusy}) // none runs in one that has ended
	return a.Busy
}

// Ports returns the TCP ports on which the machine's processes listen.
func (m *Machine) Ports() ([]int, error) {
	a, _, err := m.ask(request{Ask: askPorts})
	return slices.DeleteFunc(a.Ports, m.isRelay), err
}

func (m *Machine) isRelay(port int) bool {
	return slices.Contains(slices.Collect(maps.Values(m.relays.ports())), uint16(port))
}

// Dial returns a socket that is connected to one of [Machine.Ports].
func (m *Machine) Dial(port int) (*os.File, error) {
	if port != int(uint16(port)) || m.isRelay(port) {
		return nil, ErrNoServer
	}
	_, socket, err := m.ask(request{Ask: askDial, Address: netip.AddrPortFrom(netip.IPv6Loopback(), uint16(port))})
	return socket, err
}
