package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Landlock versions that added what Earshot uses.
const (
	abiTruncate    = 3 // the oldest that protects the content of every file
	abiTCP         = 4
	abiDeviceIoctl = 5
	abiUnixSockets = 9
)

const (
	rightsRead   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	rightsDevice = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	rightsFile  = rightsDevice | unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	rightsWrite = ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
)

func landlockABI() (int, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, fmt.Errorf("the kernel does not offer it: %w", errno)
	}
	if abi < abiTruncate {
		return 0, fmt.Errorf("the kernel's version %d cannot stop files from being truncated", abi)
	}
	return int(abi), nil
}

// confineWithLandlock confines the calling thread, and starts the guard that
// answers for it. It makes the system calls itself because the other threads must
// stay free, and Landlock libraries confine the whole process.
func confineWithLandlock(p *Plan, g *guard) error {
	rules, err := newRuleset(p.ABI)
	if err != nil {
		return err
	}
	defer unix.Close(rules.fd)
	for path, a := range p.View.Rules {
		err = errors.Join(err, rules.allowTree(p.View, path, a))
	}
	err = errors.Join(err, rules.allow("/proc", rightsRead))
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		err = errors.Join(err, rules.allow("/dev/"+name, rightsDevice))
	}
	for fd := range 3 { // so that /dev/stderr works on a terminal
		if path, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", fd)); filepath.Dir(path) == "/dev/pts" {
			err = errors.Join(err, rules.allow(path, rightsDevice))
		}
	}
	if err != nil {
		return err
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	g.listener, err = installFilter(sharedFilter(p.ABI), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if err != nil {
		return err
	}
	go g.serve()
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(rules.fd), 0, 0); errno != 0 {
		return fmt.Errorf("enforce the Landlock rules: %w", errno)
	}
	return nil
}

type ruleset struct {
	fd      int
	handled uint64
}

// newRuleset denies all that the kernel can deny, except listening on TCP. No
// port is open for connecting, since the guard connects on the job's behalf.
func newRuleset(abi int) (*ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1}
	if abi >= abiTCP {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= abiDeviceIoctl {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= abiUnixSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("create the Landlock rules: %w", errno)
	}
	return &ruleset{int(fd), attr.Handled_access_fs}, nil
}

// allowTree grants a on path. Landlock cannot take a right back further down, so
// a folder that holds something restricted is granted entry by entry.
func (r *ruleset) allowTree(v *view, path string, a access) error {
	switch {
	case a == hidden:
		return nil
	case v.restrictedBelow(path, a):
	case a == writable:
		return r.allow(path, rightsWrite)
	default:
		return r.allow(path, rightsRead)
	}
	err := r.allow(path, unix.LANDLOCK_ACCESS_FS_READ_DIR)
	entries, _ := os.ReadDir(path) // what cannot be listed stays denied
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if _, own := v.Rules[child]; !own {
			err = errors.Join(err, r.allowTree(v, child, a))
		}
	}
	return err
}

// allow grants rights on path, unless it is gone or leads through a symlink.
func (r *ruleset) allow(path string, rights uint64) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil // it stays denied
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= rightsFile
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r.fd), unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("allow %s: %w", path, errno)
	}
	return nil
}
