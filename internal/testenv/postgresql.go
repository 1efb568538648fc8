package testenv

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// PostgreSQL starts a server for one test, which trusts the user "test". It returns
// the folder of its programs, that of its socket, and its loopback port.
func PostgreSQL(t testing.TB) (bin, dir string, port int) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		Missing(t, "PostgreSQL")
	}
	bin = filepath.Dir(found[0])
	dir, err := os.MkdirTemp("", "pg")
	must(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(os.Chmod(dir, 0o755)) // as /run/postgresql is
	attr := &syscall.SysProcAttr{}
	if os.Getuid() == 0 { // which PostgreSQL refuses
		nobody, err := user.Lookup("nobody")
		must(err)
		id, _ := strconv.Atoi(nobody.Uid)
		must(os.Chown(dir, id, id))
		attr.Credential = &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), args...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{}, attr
		return cmd
	}
	if out, err := command("initdb", "-D", "data", "-U", "test", "-A", "trust", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	port = free.Addr().(*net.TCPAddr).Port
	free.Close()
	server := command("postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-k", dir, "-p", strconv.Itoa(port))
	must(server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	for began := time.Now(); command("pg_isready", "-h", dir, "-p", strconv.Itoa(port)).Run() != nil; time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			t.Fatal("PostgreSQL did not start")
		}
	}
	return bin, dir, port
}
