// Package foreground runs a confined command as a shell would: with the terminal,
// Ctrl-C and Ctrl-Z, but in a process group that holds nothing else to signal.
package foreground

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"earshot/internal/redact"
	"earshot/internal/runner/sandbox"
)

// Run returns the command's exit code, or 128+n if signal n ended it. Output
// that does not go to a terminal is scrubbed.
func Run(command sandbox.Command, scrubber func() *redact.Scrubber) (int, error) {
	cmd := exec.Command(command.Argv[0], command.Argv[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdin = command.Env, command.Dir, os.Stdin
	for file, stream := range map[*os.File]*io.Writer{os.Stdout: &cmd.Stdout, os.Stderr: &cmd.Stderr} {
		if *stream = file; !term.IsTerminal(int(file.Fd())) {
			scrubbed := redact.Following(scrubber, file)
			defer scrubbed.Close()
			*stream = scrubbed
		}
	}
	// In a pipeline the terminal stays with the others, such as a pager.
	interactive := term.IsTerminal(syscall.Stdout) && hasTerminal()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !interactive, Foreground: interactive, Ctty: syscall.Stdin}
	runtime.LockOSThread() // the parent-death signal is tied to the thread that forks
	defer runtime.UnlockOSThread()
	dieWithParent(cmd.SysProcAttr)

	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer close(signals)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received) // it may have ended meanwhile
		}
	}()
	defer cmd.Wait() //nolint:errcheck // the process is reaped by then; this waits for its output
	return wait(cmd.Process.Pid, interactive)
}

func wait(pid int, interactive bool) (int, error) {
	if interactive {
		signal.Ignore(syscall.SIGTTOU) // or taking the terminal back would stop this process
	}
	for {
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil); errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return 0, err
		}
		if interactive && terminalGroup() == pid {
			giveTerminal(syscall.Getpgrp())
		}
		switch {
		case status.Signaled():
			return 128 + int(status.Signal()), nil
		case status.Exited():
			return status.ExitStatus(), nil
		case interactive:
			suspend(pid)
		}
	}
}

// suspend stops this process too, so that the user's shell takes over, and wakes
// the command when the shell wakes this one.
func suspend(group int) {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
		<-continued
	}
	if hasTerminal() {
		giveTerminal(group)
	}
	_ = syscall.Kill(-group, syscall.SIGCONT) // it may have been killed meanwhile
}

func terminalGroup() int {
	group, _ := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP) // 0 if there is no terminal
	return int(int32(group))
}

func hasTerminal() bool { return terminalGroup() == syscall.Getpgrp() }

func giveTerminal(group int) {
	_ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCSPGRP, group) // fails once the terminal has hung up
}
