package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"earshot/internal/testenv"
)

const canary = "made-up-canary-value"

func TestMain(m *testing.M) {
	Reexec()
	os.Exit(m.Run())
}

// A fixture is a home folder that holds a data folder that holds a clone.
type fixture struct {
	*testing.T
	box              *Sandbox
	home, data, work string
	policy           Policy
	env              []string
}

// eachKind runs test under every sandbox of this system.
func eachKind(t *testing.T, test func(*fixture)) {
	for _, kind := range nativeKinds {
		t.Run(string(kind), func(t *testing.T) { test(newFixture(t, kind)) })
	}
}

func newFixture(t *testing.T, kind Kind) *fixture {
	// Shorter than t.TempDir, for the sake of socket paths.
	home, err := os.MkdirTemp("", "sb")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	f := &fixture{T: t, home: home, data: home + "/data", work: home + "/data/clone", env: []string{"PATH=/usr/bin:/bin"}}
	must(t, os.MkdirAll(f.work, 0o755))
	if f.box, err = Choose(t.Context(), string(kind), f.data); err != nil {
		testenv.Missing(t, fmt.Sprintf("a working %s (%v)", kind, err))
	}
	f.policy = Policy{Dir: f.work, Hidden: []string{f.home, f.data}}
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) write(path, text string) string {
	f.Helper()
	must(f, os.MkdirAll(filepath.Dir(path), 0o755))
	must(f, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// command prepares argv as a supervisor would, in a process group of its own.
func (f *fixture) command(argv ...string) *exec.Cmd {
	f.Helper()
	c, err := f.box.Wrap(f.policy, argv, f.env)
	must(f, err)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	f.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = c.Env, c.Dir, &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// start runs a script and waits for its first line.
func (f *fixture) start(script string) (*exec.Cmd, *bufio.Reader) {
	f.Helper()
	cmd := f.command("bash", "-c", script)
	r, w, err := os.Pipe()
	must(f, err)
	f.Cleanup(func() { r.Close() })
	cmd.Stdout, cmd.Stderr = w, os.Stderr
	must(f, cmd.Start())
	w.Close()
	out := bufio.NewReader(r)
	_, err = out.ReadString('\n')
	must(f, err)
	return cmd, out
}

// works runs a script that must succeed, and returns its output.
func (f *fixture) works(script string) string {
	f.Helper()
	out, err := f.command("bash", "-ec", script).CombinedOutput()
	if err != nil {
		f.Errorf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// blocked runs scripts that must each start, fail, and show no canary.
func (f *fixture) blocked(scripts ...string) {
	f.Helper()
	for _, script := range scripts {
		out, err := f.command("bash", "-ec", "echo started; "+script).CombinedOutput()
		if err == nil || !strings.HasPrefix(string(out), "started") || strings.Contains(string(out), canary) {
			f.Errorf("%s was not blocked: %v\n%s", script, err, out)
		}
	}
}

// serve answers each connection with a line.
func (f *fixture) serve(network, address, line string) net.Listener {
	f.Helper()
	listener, err := net.Listen(network, address)
	must(f, err)
	f.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			fmt.Fprintln(conn, line)
			conn.Close()
		}
	}()
	return listener
}

// python returns a script that runs code.
func (f *fixture) python(code string) string {
	return testenv.Program(f, "/usr/bin/python3") + " -S - <<'END'\nimport os, socket\n" + code + "\nEND\n"
}

// fetch returns a script that prints a line from a listener.
func (f *fixture) fetch(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil {
		return fmt.Sprintf("head -1 </dev/tcp/%s/%s\n", host, port)
	}
	address = strings.Replace(address, "@", `\0`, 1)
	return f.python(`s = socket.socket(socket.AF_UNIX); s.connect("` + address + `"); print(s.recv(99).decode().strip())`)
}
