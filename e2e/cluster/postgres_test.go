package cluster

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

// A server is a PostgreSQL of one test's own, which that test may crash.
type server struct {
	URL            string
	t              *testing.T
	bin, dir, port string
	as             *syscall.Credential
	process        *rig.Process
}

func postgresPrograms(t *testing.T) string {
	if bin := os.Getenv("EARSHOT_TEST_POSTGRES_BIN"); bin != "" {
		return bin
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		testenv.Missing(t, "initdb (set EARSHOT_TEST_POSTGRES_BIN)")
	}
	return filepath.Dir(found[len(found)-1])
}

func startPostgres(t *testing.T) *server {
	s := &server{t: t, bin: postgresPrograms(t)}
	var err error
	if s.dir, err = os.MkdirTemp("", "earshot-postgres"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	if os.Getuid() == 0 {
		s.dropRoot()
	}
	if output, err := s.command("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.port = strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	free.Close()
	s.URL = "postgres://postgres@127.0.0.1:" + s.port + "/postgres?sslmode=disable"
	s.start()
	return s
}

// dropRoot is needed because PostgreSQL refuses to run as root.
func (s *server) dropRoot() {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		s.t.Fatal(err)
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	if err := os.Chown(s.dir, uid, gid); err != nil {
		s.t.Fatal(err)
	}
	s.as = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{"PGDATA=" + s.dir, "PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Credential: s.as}
	return cmd
}

func (s *server) start() {
	// The machine does not crash, so what is written need not reach the disk.
	process := rig.Spawn(s.t, s.command("postgres", "-p", s.port, "-h", "127.0.0.1", "-k", "", "-F"))
	s.process = process
	s.t.Cleanup(func() { process.End(syscall.SIGQUIT) })
	rig.Eventually(s.t, "PostgreSQL to start", func() bool {
		if process.Exited() {
			s.t.Fatal("PostgreSQL has ended")
		}
		conn, err := pgx.Connect(s.t.Context(), s.URL)
		return err == nil && conn.Close(s.t.Context()) == nil
	})
}

// crash ends the server with no checkpoint.
func (s *server) crash() { s.process.End(syscall.SIGQUIT) }

// column runs SQL and returns what it selects.
func (s *server) column(query string) []string {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), s.URL)
	if err != nil {
		s.t.Fatal(err)
	}
	defer conn.Close(s.t.Context())
	results, err := conn.PgConn().Exec(s.t.Context(), query).ReadAll()
	if err != nil {
		s.t.Fatal(err)
	}
	var values []string
	for _, row := range results[len(results)-1].Rows {
		values = append(values, string(row[0]))
	}
	return values
}
