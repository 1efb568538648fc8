package supervise

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner/parcel"
	"earshot/internal/runner/sandbox"
)

// With no job running, a machine ends by itself after these times.
const (
	// keepEmpty is for one with no process in it, which the next job makes again.
	keepEmpty = 5 * time.Minute
	// keepUnattended is for one whose runner is gone, and keepUnused for one whose hub is.
	keepUnattended = 24 * time.Hour
	keepUnused     = 7 * 24 * time.Hour

	lookEvery = 2 * time.Second
)

const socketFD = 3

// A keeper owns one machine from outside, and supervises each job in it.
type keeper struct {
	dir   string
	tag   sandbox.Tag
	known *redact.Set
	// logs counts the pipes that are still read after their jobs.
	logs sync.WaitGroup
	// changed is a hint that the machine may be due to end.
	changed chan struct{}

	mu sync.Mutex
	// box makes the sandbox at its first call. It is nil before the first job.
	box  func() (*sandbox.Machine, error)
	jobs map[sandbox.Tag]*supervisor
	// closed says that no more jobs are taken.
	closed  bool
	runners int
	// used is when the last job ended, and attended when the last runner left.
	used, attended time.Time
}

// keep returns when the machine has ended.
func keep(dir string) error {
	showAs("earshot-machine")
	signals := stopSignals()
	var o order
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return err
	}
	_ = o.Tag.Wear() // each job fails for the same reason, and says so
	known, err := followSecrets(dir, o)
	if err != nil {
		return err
	}
	socket := os.NewFile(socketFD, socketFile)
	listener, err := net.FileListener(socket)
	if socket.Close(); err != nil {
		return err
	}
	k := &keeper{
		dir: dir, tag: o.Tag, known: known, changed: make(chan struct{}, 1),
		jobs: map[sandbox.Tag]*supervisor{}, used: time.Now(), attended: time.Now(),
	}
	go k.accept(listener.(*net.UnixListener))
	for looks := time.Tick(lookEvery); !k.due(); {
		select {
		case signal := <-signals:
			k.close(interruptedBy(signal))
		case <-k.changed:
		case <-looks:
		}
	}
	if box := k.made(); box != nil {
		k.endBackground(box)
		box.Close()
	}
	k.awaitLogs()
	return nil
}

// change makes a change under the lock.
func (k *keeper) change(apply func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	apply()
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

// made returns the sandbox, if there is one.
func (k *keeper) made() *sandbox.Machine {
	k.mu.Lock()
	boot := k.box
	k.mu.Unlock()
	if boot == nil {
		return nil
	}
	box, _ := boot() // each job is told why there is none
	return box
}

func (k *keeper) busy() bool {
	k.mu.Lock()
	running := len(k.jobs) > 0
	k.mu.Unlock()
	box := k.made()
	return running || box != nil && box.Busy()
}

// due reports whether the machine is to end now, and takes no more jobs if so.
func (k *keeper) due() bool {
	if _, err := os.Stat(k.dir); errors.Is(err, fs.ErrNotExist) {
		k.close(stop{record.ReasonInterrupted, "its data folder is gone"})
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	switch abandoned := k.runners == 0 && k.box != nil; {
	case len(k.jobs) > 0:
		return false
	case k.closed:
	case time.Since(k.used) > keepUnused, k.runners == 0 && time.Since(k.attended) > keepUnattended:
		k.closed = true
	case k.box == nil:
		k.closed = time.Since(k.used) > callWait
	case abandoned || time.Since(k.used) > keepEmpty:
		box, err := k.box()
		k.closed = err != nil || !box.Busy()
	}
	return k.closed
}

// close takes no more jobs, and stops those that run.
func (k *keeper) close(why stop) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	for _, job := range k.jobs {
		job.stop(why)
	}
}

// endBackground ends the processes whose jobs have ended.
func (k *keeper) endBackground(box *sandbox.Machine) {
	if !box.Busy() {
		return
	}
	find := func() []int {
		table := processTable()
		k.mu.Lock()
		defer k.mu.Unlock()
		return withDescendants(table, func(p process) bool {
			tag := sandbox.TagOf(p.pid)
			return tag != k.tag && tag.Machine() == k.tag && k.jobs[tag] == nil
		})
	}
	terminate(find(), find, DefaultGrace)
}

// terminate sends TERM to the targets, and KILL to whatever is found after the grace.
func terminate(targets []int, find func() []int, grace time.Duration) {
	// A suspended process sees TERM only once it is continued.
	signalAll(targets, syscall.SIGTERM, syscall.SIGCONT)
	for pause, until := time.Millisecond, time.Now().Add(grace); time.Now().Before(until) && len(find()) > 0; {
		time.Sleep(pause)
		pause = min(2*pause, linger)
	}
	killAll(find)
}

func (k *keeper) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			time.Sleep(linger) // out of descriptors, until something ends
			continue
		}
		go k.serve(conn)
	}
}

// serve answers one call. If that fails, its runner is gone and the next one asks again.
func (k *keeper) serve(conn *net.UnixConn) {
	defer conn.Close()
	var c call
	files, err := parcel.Receive(conn, &c)
	if err != nil {
		return
	}
	defer parcel.Close(files)
	switch c.Ask {
	case callAttend:
		k.change(func() { k.runners++ })
		_, _ = io.Copy(io.Discard, conn)
		k.change(func() { k.runners, k.attended = k.runners-1, time.Now() })
	case callRun:
		k.run(conn, c, files)
	case callRetire:
		k.change(func() { k.closed = true })
		_ = parcel.Send(conn, reply{})
		if box := k.made(); box != nil {
			k.endBackground(box)
		}
	case callEnd:
		k.close(cancelled)
		_ = parcel.Send(conn, reply{})
		k.change(func() {})
	case callBusy:
		_ = parcel.Send(conn, reply{Busy: k.busy()})
	default:
		r, sockets := k.network(c)
		_ = parcel.Send(conn, r, sockets...)
		for _, socket := range sockets {
			socket.(io.Closer).Close()
		}
	}
}

func (k *keeper) network(c call) (r reply, sockets []syscall.Conn) {
	var err error
	switch box := k.made(); {
	case box == nil:
	case c.Ask == callPorts:
		r.Ports, err = box.Ports()
	case c.Ask == callDial:
		var socket *os.File
		if socket, err = box.Dial(c.Port); socket != nil {
			sockets = append(sockets, socket)
		}
	default:
		err = fmt.Errorf("the Worker's sandbox is older than this Earshot, and does not know %q; run any command in it first", c.Ask)
	}
	if err != nil {
		r.Error = err.Error()
	}
	return r, sockets
}

// run supervises a job, unless the machine is closed. The job counts as ended once the caller closes its FIFOs.
func (k *keeper) run(conn *net.UnixConn, c call, fifos []*os.File) {
	if len(fifos) != 2 {
		_ = parcel.Send(conn, reply{Error: "the Worker's sandbox has run out of open files; end some background processes"})
		return
	}
	var s *supervisor
	k.change(func() {
		if k.closed {
			return
		}
		if k.box == nil {
			k.box = sync.OnceValues(func() (*sandbox.Machine, error) { return k.boot(c.Spec.Plan) })
		}
		s = newSupervisor(c.Dir, fifos[0], fifos[1])
		s.spec, s.known, k.jobs[c.Tag] = c.Spec, k.known, s
	})
	_ = parcel.Send(conn, reply{Closed: s == nil})
	if conn.Close(); s == nil {
		return
	}
	defer k.change(func() { delete(k.jobs, c.Tag); k.used = time.Now() })
	// A result that cannot be stored leaves an interrupted job.
	_ = s.supervise(func(output *os.File) (processes, error) { return k.start(s, c, output) })
}

// boot makes the sandbox. The machine closes when that fails or ends, so that the next job gets another.
func (k *keeper) boot(plan *sandbox.Plan) (*sandbox.Machine, error) {
	box, err := sandbox.Boot(plan)
	go func() {
		if err == nil {
			<-box.Gone()
		}
		k.change(func() { k.closed = true })
	}()
	return box, err
}
