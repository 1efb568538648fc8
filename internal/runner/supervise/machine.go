package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"earshot/internal/disk"
	"earshot/internal/runner/parcel"
	"earshot/internal/runner/sandbox"
)

// The files of a machine's folder, beside secretsFile.
const (
	machineFile = "machine.json"
	socketFile  = "socket"
)

// callWait is how long a keeper may take to answer, or to end, before it is killed.
const callWait = 45 * time.Second

type machineHeader struct {
	header
	Life  int64          `json:"life"`
	Made  time.Time      `json:"made"`
	Shape *sandbox.Shape `json:"shape"`
}

// What a keeper is asked. It may be of an older version, so these values and the fields below keep their meaning.
const (
	// callAttend is never answered. Each side learns from the connection's end that the other is gone.
	callAttend = "attend"
	callRun    = "run"
	// callRetire ends the background processes, and then the machine with its last job. callEnd stops the jobs too.
	callRetire = "retire"
	callEnd    = "end"
	callBusy   = "busy"
	callPorts  = "ports"
	callDial   = "dial"
)

// A call is the one message on a connection to a keeper.
type call struct {
	Ask  string
	Port int
	// For a job, which comes with its two FIFOs: its folder, and what the machine lacks of its plan.
	Dir   string
	Spec  Spec
	Tag   sandbox.Tag
	Lacks []string
}

type reply struct {
	Error string
	// Closed says that the machine takes no more jobs, and Busy that processes run in it.
	Closed, Busy bool
	Ports        []int
}

// A machine is the runner's hold on a keeper.
type machine struct {
	machineHeader
	dir string
	// line is the connection of callAttend.
	line *net.UnixConn
	// gone is closed once none of its processes is left, or the spool is closed.
	gone            chan struct{}
	retired, ending atomic.Bool
	// lacked is what a job was last told that it lacks.
	lacked []string
}

func (s *Spool) machineDir(name string) string { return filepath.Join(s.dir, "machines", name) }

// adoptMachines finds the machines again, and clears away those that have ended.
func (s *Spool) adoptMachines() error {
	entries, _ := os.ReadDir(s.machineDir("")) // there is none before the first
	for _, entry := range entries {
		m := &machine{dir: s.machineDir(entry.Name())}
		switch err := disk.Load(filepath.Join(m.dir, machineFile), &m.machineHeader); {
		case m.Version > formatVersion:
			return newerFormat(m.dir, m.Version)
		case err != nil || m.Shape == nil || s.attend(m, nil) != nil:
			m.clearAway()
		}
	}
	return nil
}

// makeMachine starts a keeper, which makes its sandbox for the first job. The caller holds s.claims.
func (s *Spool) makeMachine(spec Spec) (m *machine, err error) {
	o := order{header: header{Version: formatVersion, Holder: spec.Holder, Tag: sandbox.NewTag()}}
	if err := errors.Join(o.entrust(s.known), os.MkdirAll(s.machineDir(""), 0o700)); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.machineDir(""), spec.Holder+"-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	m = &machine{machineHeader: machineHeader{o.header, spec.Life, time.Now().UTC(), spec.Plan.Shape}, dir: dir}
	// It need not be synced, as no machine outlives a power cut.
	if err := writeJSON(filepath.Join(dir, machineFile), m.machineHeader); err != nil {
		return nil, err
	}
	// The socket listens from before the keeper exists, so there is no moment in which it looks dead.
	socket, err := atSocket(dir, func(address *net.UnixAddr) (*os.File, error) {
		listener, err := net.ListenUnix("unix", address)
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		listener.SetUnlinkOnClose(false)
		return listener.File()
	})
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	keeper, err := startDetached(keeperArgument, dir, o, []*os.File{socket}, "GOMAXPROCS=2")
	if err != nil {
		return nil, err
	}
	return m, s.attend(m, keeper)
}

// atSocket gives use a short name for the socket in dir, whose own path may be too long for one.
func atSocket[T any](dir string, use func(*net.UnixAddr) (T, error)) (result T, err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return result, err
	}
	defer folder.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketFile)})
}

// attend lists a machine until its keeper is gone. The keeper is nil unless this process has started it.
func (s *Spool) attend(m *machine, keeper *os.Process) (err error) {
	if keeper != nil {
		go keeper.Wait() //nolint:errcheck // the line says when it is gone
	}
	if m.line, err = m.send(call{Ask: callAttend}); err != nil {
		return err
	}
	m.gone = make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		m.line.Close()
	}
	s.machines = append(s.machines, m)
	slices.SortStableFunc(s.machines, func(a, b *machine) int { return a.Made.Compare(b.Made) })
	go func() {
		defer close(m.gone)
		defer m.line.Close()
		if _, err := io.Copy(io.Discard, m.line); !errors.Is(err, net.ErrClosed) {
			m.ending.Store(true)
			m.clearAway()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.machines = slices.DeleteFunc(s.machines, func(other *machine) bool { return other == m })
	}()
	return nil
}

// clearAway leaves nothing of a machine whose keeper is gone, however it went.
func (m *machine) clearAway() {
	m.kill()
	os.RemoveAll(m.dir)
}

// kill kills the keeper too.
func (m *machine) kill() { killTagged(m.Tag) }

func (m *machine) send(c call, files ...syscall.Conn) (*net.UnixConn, error) {
	conn, err := atSocket(m.dir, func(address *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) })
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(conn.SetWriteDeadline(time.Now().Add(callWait)), parcel.Send(conn, c, files...)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// errMachineEnds means that a keeper is gone or is going.
var errMachineEnds = errors.New("the Worker's sandbox has ended")

// ask also returns the files that came with the reply.
func (m *machine) ask(c call, files ...syscall.Conn) (r reply, got []*os.File, err error) {
	conn, err := m.send(c, files...)
	if err == nil {
		defer conn.Close()
		_ = conn.SetReadDeadline(time.Now().Add(callWait))
		got, err = parcel.Receive(conn, &r)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		m.ending.Store(true)
		m.kill()
		return r, nil, err
	case errors.Is(err, syscall.EMFILE):
		return r, nil, err
	case err != nil:
		m.ending.Store(true)
		return r, nil, errMachineEnds
	case r.Error != "":
		return r, nil, errors.New(r.Error)
	}
	return r, got, nil
}

func (m *machine) busy() bool {
	r, _, _ := m.ask(call{Ask: callBusy}) // nothing runs in one that has ended
	return r.Busy
}

// end returns once the keeper has been told, which then needs nobody.
func (m *machine) end() {
	m.ending.Store(true)
	if _, _, err := m.ask(call{Ask: callEnd}); err != nil {
		m.kill()
	}
}
