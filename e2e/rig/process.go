package rig

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"earshot/internal/datadir"
	"earshot/internal/record"
)

// A Process is an earshot command that runs in the background.
type Process struct {
	Cmd    *exec.Cmd
	output lockedBuffer
	exited chan struct{}
	// runner, if set, ends together with this hub.
	runner *Process
}

// Command returns an earshot command with the World's environment.
func (w *World) Command(args ...string) *exec.Cmd {
	program := w.Program
	if program == "" {
		program = Binary(w.tb)
	}
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir = w.Env, w.Workspace
	return cmd
}

// Run runs an earshot command to its end, and returns its output and exit code.
func (w *World) Run(args ...string) (output string, code int) {
	w.tb.Helper()
	cmd := w.Command(args...)
	combined, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		w.tb.Fatal(err)
	}
	return string(combined), cmd.ProcessState.ExitCode()
}

// MustRun is [World.Run] for a command that must succeed.
func (w *World) MustRun(args ...string) string {
	w.tb.Helper()
	output, code := w.Run(args...)
	if code != 0 {
		w.tb.Fatalf("earshot %q: exit code %d\n%s", args, code, output)
	}
	return output
}

// Spawn starts a command. It is killed when the test ends, and its output is
// shown if the test failed.
func Spawn(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{Cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.output, &p.output, time.Second
	must(tb, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Output(), "DATA RACE") {
			tb.Error("the race detector found a race")
		}
		if tb.Failed() {
			tb.Logf("output of %q:\n%s", cmd.Args[1:], record.Tail(p.Output(), 8000))
		}
	})
	return p
}

// Up starts `earshot up` and waits until it answers. Jobs that still run at the
// end of the test are stopped.
func (w *World) Up(args ...string) {
	w.tb.Helper()
	if apart() {
		w.upApart(args...)
		return
	}
	w.Serve(append([]string{"up", "--workspace", w.Workspace}, args...)...)
}

func apart() bool { return os.Getenv("EARSHOT_TEST_LINK") == "remote" }

// NeedsOneProcess skips a test that cannot run with the runner apart from the hub.
func NeedsOneProcess(tb testing.TB) {
	if apart() {
		tb.Skip("skipped: it needs `earshot up`")
	}
}

// upApart starts a hub and a runner that stand in for `earshot up`.
func (w *World) upApart(args ...string) {
	w.tb.Helper()
	w.Serve(append([]string{"hub"}, args...)...)
	w.Process.runner = w.Join(w, "local")
	w.stopJobsAtEnd() // before the runner is killed
}

// Join starts this World's runner under a new token, and waits for the hub's welcome.
func (w *World) Join(hub *World, name string) *Process {
	w.tb.Helper()
	token := hub.MustRun("tokens", "create", name, "--scope", "runner", "--replace")
	cmd := w.Command("runner", "--hub", hub.URL)
	cmd.Env = append(slices.Clone(cmd.Env), "EARSHOT_RUNNER_TOKEN="+strings.TrimSpace(token))
	p := Spawn(w.tb, cmd)
	Eventually(w.tb, "the runner to connect", func() bool {
		if p.Exited() {
			w.tb.Fatalf("the runner ended at its start:\n%s", p.Output())
		}
		return strings.Contains(p.Output(), "msg=connected")
	})
	return p
}

// Serve is [World.Up] for any command that serves the API.
func (w *World) Serve(args ...string) {
	w.tb.Helper()
	dir := datadir.Dir(w.Data)
	_ = os.Remove(dir.Path(datadir.URL))
	p := Spawn(w.tb, w.Command(append([]string{args[0], "--listen", "127.0.0.1:0"}, args[1:]...)...))
	w.Process = p
	Eventually(w.tb, "Earshot to start", func() bool {
		if p.Exited() {
			w.tb.Fatalf("earshot ended at its start:\n%s", p.Output())
		}
		w.URL, _ = dir.Read(datadir.URL)
		return w.URL != ""
	})
	w.stopJobsAtEnd()
}

func (w *World) stopJobsAtEnd() {
	p, api := w.Process, *w.API
	w.tb.Cleanup(func() {
		if !p.Exited() {
			api.stopEverything()
		}
	})
}

// Restart kills Earshot with no warning, and starts it again.
func (w *World) Restart() {
	w.tb.Helper()
	w.Process.Kill()
	w.Up()
}

// stopEverything leaves no job behind, as jobs outlive Earshot by design.
func (a *API) stopEverything() {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var status struct {
			Jobs    []record.Job
			Workers []record.Worker
		}
		if answer, err := a.Try(http.MethodGet, "/status", nil); err != nil || answer.Decode(&status) != nil || len(status.Jobs) == 0 {
			return
		}
		for _, w := range status.Workers {
			_, _ = a.Try(http.MethodDelete, "/workers/"+w.ID, nil)
		}
		for _, job := range status.Jobs {
			_, _ = a.Try(http.MethodDelete, "/jobs/"+job.ID, nil)
		}
	}
}

// Kill sends SIGKILL and waits for the process to be gone.
func (p *Process) Kill() { p.End(syscall.SIGKILL) }

// End sends a signal, waits for the process to end, and returns its exit code.
func (p *Process) End(signal syscall.Signal) int {
	_ = p.Cmd.Process.Signal(signal)
	if p.runner != nil {
		p.runner.End(signal)
	}
	<-p.exited
	return p.Cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Output is all that the process has printed.
func (p *Process) Output() string { return p.output.String() }

type lockedBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
