package supervise

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"filippo.io/age"

	"earshot/internal/runner/parcel"
)

// As the first argument, these make this program the supervisor of one job, or the keeper of a machine.
const (
	helperArgument = "__supervise"
	keeperArgument = "__machine"
)

// The descriptors that a supervisor inherits.
const (
	eventsFD = 3 + iota
	controlFD
)

// launch fills a claimed folder and starts its supervisor. After an error,
// nothing has run.
func launch(dir string, spec Spec, known []byte) (*os.Process, error) {
	o := newOrder(spec)
	if err := o.entrust(known); err != nil {
		return nil, err
	}
	fifos, err := fillJobDir(dir, o.header)
	defer parcel.Close(fifos)
	if err != nil {
		return nil, err
	}
	// A supervisor that gets half an order runs nothing and leaves no result,
	// which reads as an interrupted job.
	return startDetached(helperArgument, dir, o, fifos, "GOMAXPROCS=1")
}

// entrust gives an order what to scrub, and the means to hear of more.
func (o *order) entrust(known []byte) error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	o.Known, o.Identity, o.Recipient = known, identity.String(), identity.Recipient().String()
	return nil
}

// fillJobDir returns the events and control FIFOs. They are open from before the
// supervisor has them, so there is no moment in which it looks dead or would miss a stop.
func fillJobDir(dir string, h header) (fifos []*os.File, err error) {
	if err := writeJobFiles(dir, h); err != nil {
		return nil, err
	}
	for _, name := range []string{eventsFIFO, controlFIFO} {
		path := filepath.Join(dir, name)
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			return fifos, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
		}
		fifo, err := openFIFO(path, os.O_RDWR)
		if err != nil {
			return fifos, err
		}
		fifos = append(fifos, fifo)
	}
	return fifos, nil
}

// startDetached starts this program in a session of its own, and sends it the order.
func startDetached(argument, dir string, o order, files []*os.File, env ...string) (*os.Process, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: program, Args: []string{"earshot", argument, dir}, Env: env, Dir: "/", ExtraFiles: files,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	_ = json.NewEncoder(stdin).Encode(o) // the process ends if it gets only a part
	return cmd.Process, nil
}

func newOrder(spec Spec) order {
	o := order{header: header{Version: formatVersion, Mark: rand.Text(), Holder: spec.Holder}, Spec: spec}
	o.Spec.Timeout = cmp.Or(spec.Timeout, DefaultTimeout)
	o.Spec.Grace = cmp.Or(spec.Grace, DefaultGrace)
	o.Spec.Head = cmp.Or(spec.Head, DefaultHead)
	o.Spec.Tail = cmp.Or(spec.Tail, DefaultTail)
	return o
}

// writeJobFiles writes what a job needs on disk to end properly. It need not be
// synced: after a power cut, the folder alone says that the job was interrupted.
func writeJobFiles(dir string, h header) error {
	return cmp.Or(
		writeJSON(filepath.Join(dir, headerFile), h),
		os.WriteFile(filepath.Join(dir, outputFile), nil, 0o600),
		os.WriteFile(filepath.Join(dir, reserveFile), bytes.Repeat([]byte{' '}, reserveSize), 0o600),
	)
}

func writeJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// ownProgram names the running program. On Linux the name stays good after the
// file is replaced or deleted.
func ownProgram() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// openFIFO opens a FIFO without waiting for its other end.
func openFIFO(path string, mode int) (*os.File, error) {
	fd, err := syscall.Open(path, mode|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fifoFile(fd, path), nil
}

// fifoFile reads through Go's poller, which costs no thread, except on macOS,
// whose poller misses the last writer's leaving.
func fifoFile(fd int, name string) *os.File {
	_ = syscall.SetNonblock(fd, runtime.GOOS != "darwin") // fails only for a bad descriptor
	return os.NewFile(uintptr(fd), name)
}

// requestStop tells the supervisor in dir to stop its job, if there still is one.
func requestStop(dir string) error {
	control, err := openFIFO(filepath.Join(dir, controlFIFO), os.O_WRONLY)
	if errors.Is(err, syscall.ENXIO) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer control.Close()
	if _, err := control.WriteString("s"); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

// explainWrite words a failed write to the spool, without its path.
func explainWrite(err error) string {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return "the runner's disk is full"
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Op + ": " + pathErr.Err.Error()
	}
	return err.Error()
}
