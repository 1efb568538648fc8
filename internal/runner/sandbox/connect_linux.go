package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// loopbackSocket gives the caller a socket that is tied to the loopback
// device, so that a server on 0.0.0.0 is not open to the network. Untying it takes
// a capability.
func (c *heldCall) loopbackSocket() (int64, error) {
	family, kind, protocol := int(int32(c.args[0])), int(int32(c.args[1])), int32(c.args[2])
	datagrams := kind&socketTypeMask == unix.SOCK_DGRAM
	if protocol != 0 && protocol != unix.IPPROTO_TCP && protocol != unix.IPPROTO_UDP {
		return 0, unix.EPROTONOSUPPORT
	}
	fd, err := newSocket(family, kind)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if datagrams {
		if err := mute(fd); err != nil {
			return 0, err
		}
	}
	n, err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD,
		&addFDRequest{id: c.id, from: uint32(fd), targetFlags: uint32(kind & unix.SOCK_CLOEXEC)})
	return int64(n), err
}

// mute keeps a UDP socket from ever sending or receiving, as a resolver on the loopback
// would be a way out. Java needs such a socket to list interfaces, and Gradle to start.
func mute(fd int) error {
	// This takes effect, though it says that there is no connection.
	if err := unix.Shutdown(fd, unix.SHUT_WR); err != nil && !errors.Is(err, unix.ENOTCONN) {
		return err
	}
	dropAll := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}
	return errors.Join(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &dropAll}),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_LOCK_FILTER, 1))
}

func newSocket(family, kind int) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil || family == unix.AF_UNIX {
		return fd, err
	}
	if err := unix.BindToDevice(fd, "lo"); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// noteListener needs no care for races: any socket that the job holds is its own.
func (g *guard) noteListener(c *heldCall) {
	link, _ := os.Readlink(c.proc(fmt.Sprintf("fd/%d", int32(c.args[0]))))
	if inode, ok := strings.CutPrefix(link, "socket:["); ok && c.stillHeld() == nil {
		g.own.Store(strings.TrimSuffix(inode, "]"), true)
	}
}

// owns reports whether there are listeners, and all are the job's.
func (g *guard) owns(inodes []string) bool {
	return len(inodes) > 0 && !slices.ContainsFunc(inodes, func(inode string) bool {
		_, ok := g.own.Load(inode)
		return !ok
	})
}

// connect lets the caller reach the routes, the services' sockets and the job's
// own servers. It refuses the rest as an empty network would.
func (g *guard) connect(c *heldCall) error {
	const maxAddressSize = 128
	size := uint32(c.args[2])
	if size < 3 || size > maxAddressSize {
		return unix.EINVAL
	}
	raw, err := c.read(c.args[1], int(size))
	if err != nil {
		return err
	}
	var ip netip.Addr
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX:
		return g.connectUnix(c, string(raw[2:]))
	case family == unix.AF_INET && size >= 8:
		ip = netip.AddrFrom4([4]byte(raw[4:]))
	case family == unix.AF_INET6 && size >= 24:
		ip = netip.AddrFrom16([16]byte(raw[8:]))
	default:
		return unix.EAFNOSUPPORT
	}
	port, err := g.allowedPort(ip.Unmap(), binary.BigEndian.Uint16(raw[2:]))
	if err != nil {
		return err
	}
	if ip.Is4() {
		return c.connectTo(unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(port)})
	}
	return c.connectTo(unix.AF_INET6, &unix.SockaddrInet6{Addr: ip.As16(), Port: int(port)})
}

// allowedPort returns the port that a connection really goes to.
func (g *guard) allowedPort(ip netip.Addr, port uint16) (uint16, error) {
	if target, ok := (*g.ports.Load())[netip.AddrPortFrom(ip, port)]; ok {
		return target, nil
	}
	if !ip.IsLoopback() && !ip.IsUnspecified() {
		return 0, unix.ENETUNREACH
	}
	if !g.owns(tcpListeners()[port]) {
		return 0, unix.ECONNREFUSED
	}
	return port, nil
}

func (g *guard) connectUnix(c *heldCall, name string) error {
	if name[0] == 0 {
		// The kernel's table writes an abstract name's zero bytes as "@".
		if !g.owns(unixListeners()[strings.ReplaceAll(name, "\x00", "@")]) {
			return unix.ECONNREFUSED
		}
		return c.connectTo(unix.AF_UNIX, &unix.SockaddrUnix{Name: "@" + name[1:]})
	}
	path, _, _ := strings.Cut(name, "\x00")
	return c.withFile(unix.AT_FDCWD, path, func(handle, real string) error {
		if g.view.access(real) != writable && !slices.Contains(g.view.Sockets, real) {
			return unix.EACCES
		}
		return c.connectTo(unix.AF_UNIX, &unix.SockaddrUnix{Name: handle})
	})
}

// connectTo connects the caller's socket.
func (c *heldCall) connectTo(family int, to unix.Sockaddr) error {
	process, err := unix.PidfdOpen(procNumber(int(c.tid), "status", "Tgid", 10), 0)
	if err != nil {
		return err
	}
	defer unix.Close(process)
	if err := c.stillHeld(); err != nil {
		return err
	}
	fd, err := unix.PidfdGetfd(process, int(int32(c.args[0])), 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		return c.replaceSocket(family, to)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Connect(fd, to)
}

// replaceSocket puts a connected socket in place of the caller's, for containers
// that deny borrowing a descriptor. Options set before connecting are lost.
func (c *heldCall) replaceSocket(family int, to unix.Sockaddr) error {
	target := uint32(c.args[0])
	flags := procNumber(int(c.tid), fmt.Sprintf("fdinfo/%d", target), "flags", 8)
	if flags < 0 {
		return unix.EBADF
	}
	fd, err := newSocket(family, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := errors.Join(unix.Connect(fd, to), unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0)); err != nil {
		return err
	}
	_, err = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &addFDRequest{
		id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, from: uint32(fd), to: target, targetFlags: uint32(flags & unix.O_CLOEXEC),
	})
	return err
}
