package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Verdicts of a filter.
const (
	permit      = unix.SECCOMP_RET_ALLOW
	refer       = unix.SECCOMP_RET_USER_NOTIF // to the guard
	deny        = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	absent      = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS) // programs fall back to an older call
	unsupported = unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)
	noFamily    = unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)
)

const (
	sysChmodAMD64  = 90 // arm64 has only fchmodat
	socketTypeMask = 0xf
)

// A callRule gives a verdict on a system call whose arguments pass every test.
// The first rule that matches decides, and a call that matches none is permitted.
type callRule struct {
	call    uint32
	verdict uint32
	tests   []argTest
}

// An argTest passes when the low word of an argument, masked, equals value.
type argTest struct{ arg, mask, value uint32 }

func is(arg, value uint32) argTest { return argTest{arg, ^uint32(0), value} }
func has(arg, flag uint32) argTest { return argTest{arg, flag, flag} }
func ofType(kind uint32) argTest   { return argTest{1, socketTypeMask, kind} }

func when(call, verdict uint32, tests ...argTest) []callRule {
	return []callRule{{call, verdict, tests}}
}

func always(verdict uint32, calls ...uint32) (rules []callRule) {
	for _, call := range calls {
		rules = append(rules, callRule{call: call, verdict: verdict})
	}
	return rules
}

// commonFilter closes what neither namespaces nor Landlock cover.
func commonFilter() []callRule {
	return slices.Concat(
		always(absent, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER),
		always(deny, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF,
			unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG),
		when(unix.SYS_IOCTL, deny, is(1, unix.TIOCSTI)),
		when(unix.SYS_IOCTL, deny, is(1, unix.TIOCLINUX)),
		// Bubblewrap before 0.8 cannot deny user namespaces itself. The flags of clone3 are out of a filter's sight.
		always(absent, unix.SYS_CLONE3),
		when(unix.SYS_CLONE, deny, has(0, unix.CLONE_NEWUSER)),
		when(unix.SYS_UNSHARE, deny, has(0, unix.CLONE_NEWUSER)),
		when(unix.SYS_SOCKET, permit, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)), // lists interfaces
	)
}

// namespacedFilter is for a job that has its own network and processes.
func namespacedFilter() []callRule {
	return slices.Concat(commonFilter(),
		when(unix.SYS_SOCKET, permit, is(0, unix.AF_UNIX)),
		when(unix.SYS_SOCKET, permit, is(0, unix.AF_INET)),
		when(unix.SYS_SOCKET, permit, is(0, unix.AF_INET6)),
		always(noFamily, unix.SYS_SOCKET),
	)
}

// sharedFilter is for a job that shares the machine's network and processes.
func sharedFilter(abi int) []callRule {
	rules := commonFilter()
	unixTypes := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
	if abi >= abiUnixSockets {
		unixTypes = append(unixTypes, unix.SOCK_DGRAM) // which can send without connecting
	}
	for _, kind := range unixTypes {
		rules = slices.Concat(rules,
			when(unix.SYS_SOCKET, permit, is(0, unix.AF_UNIX), ofType(kind)),
			when(unix.SYS_SOCKETPAIR, permit, is(0, unix.AF_UNIX), ofType(kind)))
	}
	if runtime.GOARCH == "amd64" {
		rules = append(rules, always(refer, sysChmodAMD64)...)
	}
	// Joining a group is announced to the network, even by a socket that cannot send.
	for _, join := range [][2]uint32{
		{unix.SOL_IP, unix.IP_ADD_MEMBERSHIP}, {unix.SOL_IP, unix.IP_ADD_SOURCE_MEMBERSHIP},
		{unix.SOL_IP, unix.MCAST_JOIN_GROUP}, {unix.SOL_IP, unix.MCAST_JOIN_SOURCE_GROUP},
		{unix.SOL_IPV6, unix.IPV6_JOIN_GROUP}, {unix.SOL_IPV6, unix.IPV6_JOIN_ANYCAST},
		{unix.SOL_IPV6, unix.MCAST_JOIN_GROUP}, {unix.SOL_IPV6, unix.MCAST_JOIN_SOURCE_GROUP},
	} {
		rules = append(rules, when(unix.SYS_SETSOCKOPT, deny, is(1, join[0]), is(2, join[1]))...)
	}
	return slices.Concat(rules,
		when(unix.SYS_SOCKET, refer, is(0, unix.AF_INET), ofType(unix.SOCK_STREAM)),
		when(unix.SYS_SOCKET, refer, is(0, unix.AF_INET6), ofType(unix.SOCK_STREAM)),
		when(unix.SYS_SOCKET, refer, is(0, unix.AF_INET), ofType(unix.SOCK_DGRAM)),
		when(unix.SYS_SOCKET, refer, is(0, unix.AF_INET6), ofType(unix.SOCK_DGRAM)),
		always(noFamily, unix.SYS_SOCKET, unix.SYS_SOCKETPAIR),
		always(refer, unix.SYS_CONNECT, unix.SYS_LISTEN, unix.SYS_FCHMOD, unix.SYS_FCHMODAT),
		// Fast Open connects without calling connect.
		when(unix.SYS_SENDTO, unsupported, has(3, unix.MSG_FASTOPEN)),
		when(unix.SYS_SENDMSG, unsupported, has(2, unix.MSG_FASTOPEN)),
		when(unix.SYS_SENDMMSG, unsupported, has(3, unix.MSG_FASTOPEN)),
		// A mute socket would fail anyway, but with an error that Gradle does not expect of a firewall.
		when(unix.SYS_SENDTO, deny, is(5, unix.SizeofSockaddrInet4)),
		when(unix.SYS_SENDTO, deny, is(5, unix.SizeofSockaddrInet6)),
		// Attributes hold access lists, and Landlock does not cover them.
		always(unsupported, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT),
		always(absent, unix.SYS_FCHMODAT2),
		// A second listener could answer in the guard's place.
		when(unix.SYS_SECCOMP, deny, has(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
		when(unix.SYS_PRLIMIT64, permit, is(0, 0)),
		always(deny, unix.SYS_PRLIMIT64, unix.SYS_SETNS, unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV,
			unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
			unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMCTL, unix.SYS_SEMOP,
			unix.SYS_SEMTIMEDOP, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
			unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK),
	)
}

// compile turns rules into BPF. Calls of another architecture have other numbers,
// so all of them are refused.
func compile(arch uint32, rules []callRule) []unix.SockFilter {
	const callAt, archAt, argsAt, x32Bit = 0, 4, 16, 1 << 30
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	unless := func(value uint32, skip int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jf: uint8(skip)}
	}
	give := func(verdict uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: verdict} }

	program := []unix.SockFilter{
		load(archAt), unless(arch, 2),
		load(callAt), {Code: unix.BPF_JMP | unix.BPF_JGE, K: x32Bit, Jf: 1},
		give(absent),
	}
	for _, rule := range rules {
		left := 3*len(rule.tests) + 1
		program = append(program, load(callAt), unless(rule.call, left))
		for _, test := range rule.tests {
			left -= 3
			program = append(program, load(argsAt+8*test.arg),
				unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND, K: test.mask}, unless(test.value, left))
		}
		program = append(program, give(rule.verdict))
	}
	return append(program, give(permit))
}

// installFilter filters the calling thread, and returns the listener if flags ask
// for one. From then on no program can gain privileges.
func installFilter(rules []callRule, flags uintptr) (int, error) {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return 0, fmt.Errorf("the sandbox supports amd64 and arm64, not %s", runtime.GOARCH)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	code := compile(arch, rules)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return int(fd), nil
}
