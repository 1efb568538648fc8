package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A guard decides what Landlock cannot: it knows TCP ports but not addresses,
// and nothing of file modes. Seccomp holds such calls, and the guard carries out
// the allowed ones itself, on its own copy of the arguments, so that a job cannot
// change them after the check. If the guard dies, the calls fail.
type guard struct {
	listener int
	view     *view
	own      sync.Map // inodes of the sockets that the job listens on
	relays   relays
	// ports has the port that each allowed address really leads to.
	ports atomic.Pointer[map[netip.AddrPort]uint16]
}

// relay allows these routes and no others. One to a unix socket gets a free port on the same host.
func (g *guard) relay(routes []route) error {
	ports := map[netip.AddrPort]uint16{}
	relayed := slices.DeleteFunc(slices.Clone(routes), func(r route) bool {
		if r.Network != "unix" {
			ports[r.Inside] = r.Inside.Port()
		}
		return r.Network != "unix"
	})
	err := g.relays.keep(relayed, func(inside netip.AddrPort) (net.Listener, error) {
		return listenOn(netip.AddrPortFrom(inside.Addr(), 0))
	})
	maps.Copy(ports, g.relays.ports())
	g.ports.Store(&ports)
	return err
}

// These mirror seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notification struct {
		id      uint64
		tid, _  uint32
		call, _ uint32
		_       uint64
		args    [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	addFDRequest struct {
		id                           uint64
		flags, from, to, targetFlags uint32
	}
)

// A heldCall is a system call that waits for the guard's answer.
type heldCall struct {
	notification
	listener int
}

func ioctl[T any](fd int, request uintptr, arg *T) (int, error) {
	n, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func (g *guard) serve() {
	for {
		c := &heldCall{listener: g.listener}
		switch _, err := ioctl(g.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification); {
		case err == nil:
			go g.answer(c)
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT):
			unix.Close(g.listener)
			return
		}
	}
}

func (g *guard) answer(c *heldCall) {
	reply := response{id: c.id}
	var err error
	switch c.call {
	case unix.SYS_SOCKET:
		reply.value, err = c.loopbackSocket()
	case unix.SYS_LISTEN:
		g.noteListener(c)
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case unix.SYS_CONNECT:
		err = g.connect(c)
	default:
		err = g.chmod(c)
	}
	if err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		reply.errno = -int32(errno)
	}
	_, _ = ioctl(g.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply) // the caller may have been killed
}

// chmod changes modes only where the job may write.
func (g *guard) chmod(c *heldCall) error {
	dir, address, mode := int32(unix.AT_FDCWD), c.args[0], c.args[1]
	if c.call == unix.SYS_FCHMODAT {
		dir, address, mode = int32(c.args[0]), c.args[1], c.args[2]
	}
	path := fmt.Sprintf("/proc/self/fd/%d", int32(c.args[0]))
	if c.call != unix.SYS_FCHMOD {
		text, _ := c.read(address, unix.PathMax) // short at the end of a mapping
		name, _, ended := bytes.Cut(text, []byte{0})
		if !ended {
			return unix.EFAULT
		}
		path = string(name)
	}
	return c.withFile(dir, path, func(handle, real string) error {
		if g.view.access(real) != writable {
			return unix.EPERM
		}
		return unix.Chmod(handle, uint32(mode)&^unix.S_ISUID)
	})
}

func (c *heldCall) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", c.tid, name) }

// stillHeld proves that the caller's ID did not pass to another process.
func (c *heldCall) stillHeld() error {
	_, err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
	return err
}

// read copies from the caller's memory.
func (c *heldCall) read(address uint64, size int) ([]byte, error) {
	memory, err := os.Open(c.proc("mem"))
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	if err := c.stillHeld(); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := memory.ReadAt(data, int64(address))
	return data[:n], err
}

// withFile opens path as the caller would, and gives use a name that stays with
// that very file, and the file's real path.
func (c *heldCall) withFile(dir int32, path string, use func(handle, real string) error) error {
	switch rest, self := strings.CutPrefix(path, "/proc/self/"); {
	case path == "":
		return unix.ENOENT
	case self:
		path = c.proc(rest)
	case path[0] == '/':
	case dir == unix.AT_FDCWD:
		path = c.proc("cwd/" + path)
	default:
		path = c.proc(fmt.Sprintf("fd/%d/%s", dir, path))
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	handle := fmt.Sprintf("/proc/self/fd/%d", fd)
	real, err := os.Readlink(handle)
	if err != nil {
		return err
	}
	return use(handle, real)
}
