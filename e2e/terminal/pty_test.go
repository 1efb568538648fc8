package terminal

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"earshot/e2e/rig"
)

// A seat is a person at a real terminal.
type seat struct {
	t      *testing.T
	cmd    *exec.Cmd
	pty    *os.File
	closed chan struct{}

	mu     sync.Mutex
	output []byte
}

func sit(t *testing.T, cmd *exec.Cmd, env ...string) *seat {
	t.Helper()
	cmd.Env = append(append([]string{"TERM=xterm-256color"}, cmd.Env...), env...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 160})
	if err != nil {
		t.Fatal(err)
	}
	s := &seat{t: t, cmd: cmd, pty: terminal, closed: make(chan struct{})}
	go func() {
		defer close(s.closed)
		for buffer := make([]byte, 4096); ; {
			n, err := terminal.Read(buffer)
			s.mu.Lock()
			s.output = append(s.output, buffer[:n]...)
			s.mu.Unlock()
			if err != nil {
				_ = cmd.Wait()
				return
			}
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-s.closed
		terminal.Close()
		if t.Failed() {
			t.Logf("the terminal showed:\n%s", ansi.Strip(s.raw()))
		}
	})
	return s
}

func (s *seat) raw() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.output)
}

func (s *seat) sees(phrases ...string) {
	s.t.Helper()
	for _, phrase := range phrases {
		rig.Eventually(s.t, "the terminal to show "+phrase, func() bool { return strings.Contains(ansi.Strip(s.raw()), phrase) })
	}
}

// ready waits until the chat has taken over the terminal.
func (s *seat) ready() { s.sees("or /help") }

func (s *seat) types(keys string) {
	s.t.Helper()
	if _, err := s.pty.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}

func (s *seat) exits(want int) {
	s.t.Helper()
	rig.Eventually(s.t, "the command to end", func() bool {
		select {
		case <-s.closed:
			return true
		default:
			return false
		}
	})
	if got := s.cmd.ProcessState.ExitCode(); got != want {
		s.t.Fatalf("exit code %d, want %d", got, want)
	}
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

// awaitNoEcho waits for the moment after a prompt at which typing is hidden.
func (s *seat) awaitNoEcho() {
	rig.Eventually(s.t, "the echo to go off", func() bool {
		state, err := unix.IoctlGetTermios(int(s.pty.Fd()), getTermios)
		return err == nil && state.Lflag&unix.ECHO == 0
	})
}
