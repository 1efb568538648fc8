package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"earshot/internal/testenv"
)

func TestStreamsAndExitCodesPassThrough(t *testing.T) {
	eachKind(t, func(f *fixture) {
		cmd := f.command("sh", "-c", "cat; echo problem >/dev/stderr; exit 42")
		var stderr strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader("input"), &stderr
		if out, _ := cmd.Output(); string(out) != "input" || stderr.String() != "problem\n" || cmd.ProcessState.ExitCode() != 42 {
			f.Errorf("got %q, %q and %v", out, &stderr, cmd.ProcessState)
		}
		for want, argv := range map[int][]string{127: {"no-such-program"}, 128 + 15: {"sh", "-c", "kill $$"}} {
			cmd := f.command(argv...)
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != want {
				f.Errorf("%q ended with %v, want %d\n%s", argv, cmd.ProcessState, want, out)
			}
		}
	})
}

func TestEnvironmentIsExactAndPrivate(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.env = append(f.env, "VALUE=exposed\n\xff", "LONG="+strings.Repeat("x", 120_000))
		cmd := f.command("env")
		if strings.Contains(strings.Join(cmd.Args, " "), "exposed") {
			f.Errorf("a value is in %q", cmd.Args)
		}
		if out, err := cmd.Output(); err != nil || string(out) != strings.Join(f.env, "\n")+"\n" {
			f.Errorf("the environment is %.200q (%v)", out, err)
		}

		neighbour := exec.CommandContext(f.Context(), "sleep", "600")
		neighbour.Env = []string{"KEY=" + canary}
		must(f, neighbour.Start())
		f.Cleanup(func() { _ = neighbour.Wait() })
		pid := neighbour.Process.Pid
		f.blocked(fmt.Sprintf("cat /proc/%d/environ", pid), fmt.Sprintf("prlimit --pid %d --nofile=9", pid), "unshare --user true")
		if f.box.kind == Bubblewrap || f.box.abi >= abiScopes {
			f.blocked(fmt.Sprintf("kill -0 %d", pid))
		}

		// What the launcher inherits by accident does not get in.
		cmd = f.command("sh", "-c", "env; cat /proc/$PPID/environ; cat <&9")
		file, err := os.Open(f.write(f.home+"/key", canary))
		must(f, err)
		defer file.Close()
		cmd.Env, cmd.ExtraFiles = append(cmd.Env, "KEY="+canary), []*os.File{6: file}
		if out, _ := cmd.CombinedOutput(); strings.Contains(string(out), canary) || !strings.Contains(string(out), "VALUE") {
			f.Errorf("the job saw %.200q", out)
		}
	})
}

func TestTermReachesTheCommandOnce(t *testing.T) {
	const script = `trap 'echo term; seen=1' TERM; echo ready; until test "$seen"; do sleep 0.02; done 2>/dev/null; sleep 0.5; echo cleaned; exit 7`
	eachKind(t, func(f *fixture) {
		for target, sign := range map[string]int{"every process": -1, "the launcher": 1} {
			cmd, out := f.start(script)
			must(f, syscall.Kill(sign*cmd.Process.Pid, syscall.SIGTERM))
			rest, _ := io.ReadAll(out)
			if _ = cmd.Wait(); string(rest) != "term\ncleaned\n" || cmd.ProcessState.ExitCode() != 7 {
				f.Errorf("TERM to %s gave %q and %v", target, rest, cmd.ProcessState)
			}
		}
	})
}

func TestTheCommandStartsWithNoSignalBlocked(t *testing.T) {
	eachKind(t, func(f *fixture) {
		// No shell stands between, since one would clear the mask itself.
		const script = "import signal; print(len(signal.pthread_sigmask(signal.SIG_BLOCK, [])))"
		if out, err := f.command(testenv.Program(f, "/usr/bin/python3"), "-S", "-c", script).CombinedOutput(); err != nil || string(out) != "0\n" {
			f.Errorf("got %q and %v", out, err)
		}
	})
}

// The daemons hold the output open, so its end proves theirs.
func TestNothingSurvivesTheCommand(t *testing.T) {
	const daemon = "(setsid sh -c 'touch up; sleep 60; echo survived' &); until rm up 2>/dev/null; do sleep 0.02; done; echo ready"
	eachKind(t, func(f *fixture) {
		for _, killed := range []bool{false, true} {
			script := daemon
			if killed {
				script += "; sleep 60; echo survived"
			}
			cmd, out := f.start(script)
			if killed {
				must(f, cmd.Process.Kill())
			}
			rest, _ := io.ReadAll(out)
			if err := cmd.Wait(); len(rest) > 0 || (err != nil) != killed {
				f.Errorf("launcher killed: %v; got %q and %v", killed, rest, err)
			}
		}
	})
}

func TestTerminalWorksButCannotBeTypedInto(t *testing.T) {
	eachKind(t, func(f *fixture) {
		master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
		must(f, err)
		defer master.Close()
		must(f, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
		n, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
		must(f, err)
		terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", n), os.O_RDWR|unix.O_NOCTTY, 0)
		must(f, err)
		defer terminal.Close()

		cmd := f.command("bash", "-ec", "read line </dev/tty; echo $line; stty size </dev/stdin >/dev/null\n"+f.python(`import fcntl, termios
try: fcntl.ioctl(os.open("/dev/tty", os.O_RDWR), termios.TIOCSTI, b"x")
except PermissionError: print("denied")`))
		cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
		_, err = master.WriteString("typed\n")
		must(f, err)
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != "typed\ndenied\n" {
			f.Errorf("got %q and %v", out, err)
		}
	})
}

func TestIOUringIsAbsent(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.works(f.python(fmt.Sprintf("import ctypes\nctypes.CDLL(None, use_errno=True).syscall(%d, 0, 0)\nassert ctypes.get_errno() == %d", unix.SYS_IO_URING_SETUP, int(unix.ENOSYS))))
	})
}
