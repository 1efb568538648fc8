package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/datadir"
	"earshot/internal/hub/store/storetest"
)

func mustFail(t *testing.T, w *rig.World, phrase string, args ...string) {
	t.Helper()
	if output, code := w.Run(args...); code != 1 || !strings.Contains(output, phrase) {
		t.Errorf("earshot %q: exit code %d: %s", args, code, output)
	}
}

func TestTokensWorkFromBeforeTheFirstStart(t *testing.T) {
	t.Parallel()
	hub := rig.New(t, rig.Options{})
	create := func(args ...string) string {
		return "Bearer " + strings.TrimSuffix(hub.MustRun(append([]string{"tokens", "create"}, args...)...), "\n")
	}
	early := create("sam", "--scope", "read")
	hub.Serve("hub")
	hub.Expect(http.StatusOK, http.MethodGet, "/threads", nil, "Authorization", early)
	for _, path := range []string{"/tokens", "/link"} {
		hub.Expect(http.StatusForbidden, http.MethodGet, path, nil, "Authorization", early)
	}
	mustFail(t, hub, "--replace", "tokens", "create", "sam", "--scope", "read")
	mustFail(t, hub, "read, send, jobs, approve, runner", "tokens", "create", "kim", "--scope", "owner")
	mustFail(t, hub, "cannot name a token", "tokens", "create", "github:kim", "--scope", "read")
	mustFail(t, hub, "no token is named", "tokens", "revoke", "kim")

	runner := create("sam", "--scope", "runner", "--replace")
	hub.Expect(http.StatusUnauthorized, http.MethodGet, "/threads", nil, "Authorization", early)
	hub.Expect(http.StatusForbidden, http.MethodGet, "/threads", nil, "Authorization", runner)
	hub.Process.Kill()
	wantText(t, "the list", hub.MustRun("tokens", "list"), "sam   runner")
	if strings.Contains(readFile(t, filepath.Join(hub.Data, datadir.Database)), strings.TrimPrefix(runner, "Bearer ")) {
		t.Error("the store has the token itself")
	}
}

func TestHubsOfOneDatabaseShareTheirSecrets(t *testing.T) {
	t.Parallel()
	database := storetest.Postgres(t)
	a := rig.New(t, rig.Options{Env: []string{"EARSHOT_TOKEN="}})
	b := sibling(t, a)
	early := strings.TrimSpace(a.MustRun("tokens", "create", "sam", "--scope", "read", "--database", database))
	a.Serve("hub", "--database", database)
	b.Serve("hub", "--database", database)
	file := func(hub *rig.World, name string) string {
		return strings.TrimSpace(readFile(t, filepath.Join(hub.Data, name)))
	}
	b.Expect(http.StatusOK, http.MethodGet, "/threads", nil, "Authorization", "Bearer "+early)
	b.Expect(http.StatusOK, http.MethodGet, "/tokens", nil, "Authorization", "Bearer "+file(a, datadir.Token))
	if file(a, datadir.CallbackSecret) != file(b, datadir.CallbackSecret) {
		t.Error("the hubs sign callbacks with different secrets")
	}
	a.Process.Kill()
	mustFail(t, a, "keeps its store in PostgreSQL", "tokens", "create", "kim", "--scope", "read")
}

// certify writes a new self-signed certificate for the loopback address.
func certify(t *testing.T, dir string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	rig.WriteFiles(t, dir, map[string]string{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
}

func TestARunnerDialsOverTLSAndARenewalNeedsNoRestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cert := filepath.Join(dir, "cert.pem")
	certify(t, dir)
	hub := rig.New(t, rig.Options{})
	home := newLaptop(t, hub, "laptop", rig.Options{})
	hub.Serve("hub", "--tls-cert", cert, "--tls-key", filepath.Join(dir, "key.pem"))
	wary := rig.Spawn(t, home.Command("runner", "--hub", hub.URL))
	rig.Eventually(t, "the runner to refuse the certificate", func() bool { return strings.Contains(wary.Output(), "--ca-file") })
	wary.Kill()

	certify(t, dir)
	rig.WriteFiles(t, dir, map[string]string{"ca.pem": readFile(t, cert)})
	home.dial(hub.URL, "--ca-file", filepath.Join(dir, "ca.pem")).Process.Kill()
	rig.WriteFiles(t, dir, map[string]string{"cert.pem": "half written"})
	home.dial(hub.URL, "--ca-file", filepath.Join(dir, "ca.pem"))
}

func TestAStoppingHubIsNotReadyAndStillServes(t *testing.T) {
	t.Parallel()
	hub := startHub(t, rig.Options{Config: "[hub]\ndrain = \"10m\""})
	hub.Expect(http.StatusOK, http.MethodGet, "/readyz", nil, "Authorization", "")
	_ = hub.Process.Cmd.Process.Signal(syscall.SIGTERM)
	rig.Eventually(t, "the hub to say that it is stopping", func() bool {
		answer, _ := hub.Try(http.MethodGet, "/readyz", nil)
		return answer.Status == http.StatusServiceUnavailable
	})
	hub.Send("chat", "just in time")
}

func TestARunnerMovesOnWhenItsHubStops(t *testing.T) {
	t.Parallel()
	database := storetest.Postgres(t)
	a := startHub(t, rig.Options{}, "--database", database)
	b := sibling(t, a)
	b.Serve("hub", "--database", database)
	home := newLaptop(t, a, "laptop", rig.Options{}).dial(a.URL, "--hub", b.URL)
	id := a.StartJob("echo before; until [ -e go ]; do sleep 0.05; done; echo after")
	a.AwaitOutput(id, "before")
	if code := a.Process.End(syscall.SIGTERM); code != 0 {
		t.Errorf("the hub ended with code %d", code)
	}
	home.touch("go")
	if b.AwaitJob(id); b.Output(id) != "before\nafter\n" {
		t.Errorf("the output is %q", b.Output(id))
	}
}

func TestAServiceIsWrittenAndRemoved(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("this looks for systemd's file")
	}
	w := rig.New(t, rig.Options{})
	mustFail(t, w, "unknown flag", "service", "install", "runner", "--hubb", "x")
	wantText(t, "the advice", w.MustRun("service", "install", "runner", "--hub", "https://hub.example"), "runner.env", "enable --now earshot-runner")
	unit := filepath.Join(w.Home, ".config/systemd/user/earshot-runner.service")
	wantText(t, "the unit", readFile(t, unit), `"runner" "--hub" "https://hub.example" "--data" "`+w.Data, "WorkingDirectory="+w.Workspace)
	w.MustRun("service", "uninstall", "runner")
	if _, err := os.Stat(unit); err == nil {
		t.Error("the unit is still there")
	}
}
