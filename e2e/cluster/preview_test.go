package cluster

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

// echoServer sends back what it gets, and then a last word.
const echoServer = `import socketserver
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)
        self.request.sendall(b"bye")
socketserver.ThreadingTCPServer.request_queue_size = 512
socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo).serve_forever()
`

// serving is a World whose Worker starts the echo server and waits for a person.
func serving(t *testing.T) rig.Options {
	if runtime.GOOS != "linux" {
		t.Skip("only a runner on Linux can tell a Worker's servers")
	}
	testenv.Program(t, "python3") // The system's comes first, as a version manager's needs the real HOME.
	return rig.Options{Files: map[string]string{"echo.py": echoServer}, Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("start_job", rig.Args{"command": "PATH=/usr/bin:$PATH python3 echo.py", "idempotency_key": "server", "service": true}),
		rig.Call("report", rig.Args{"status": "blocked", "text": "How does it look?", "cites": []string{}}),
	))}
}

func startPreview(w *rig.World) (worker string, preview *rig.Process, address string) {
	w.TB.Helper()
	w.Send("chat", "show me")
	worker = w.AwaitWorker(0, record.WorkerBlocked).ID
	rig.Eventually(w.TB, "the server", func() bool {
		if job := rig.List[record.Job](w.API, "/jobs")[0]; job.Status == record.JobFailed {
			w.TB.Fatalf("the server failed: %s", job.Summary)
		}
		return len(rig.Get[api.WorkerPorts](w.API, "/workers/"+worker+"/ports").Ports) > 0
	})
	preview = rig.Spawn(w.TB, w.Command("preview", worker))
	rig.Eventually(w.TB, "the preview's URL", func() bool {
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(preview.Output())
		return address != ""
	})
	return worker, preview, address
}

// echo sends each piece once the one before it has come back, and returns all that did.
func echo(address string, pieces ...[]byte) ([]byte, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	var back bytes.Buffer
	for _, piece := range pieces {
		go func() { _, _ = conn.Write(piece) }()
		if _, err := io.CopyN(&back, conn, int64(len(piece))); err != nil {
			return nil, err
		}
	}
	_ = conn.(*net.TCPConn).CloseWrite()
	_, err = back.ReadFrom(conn)
	return back.Bytes(), err
}

func checkEchoes(t *testing.T, address string, connections, size int) {
	t.Helper()
	var all errgroup.Group
	for range connections {
		all.Go(func() error {
			data := make([]byte, size)
			rand.Read(data)
			if back, err := echo(address, []byte("hi"), data); string(back) != "hi"+string(data)+"bye" {
				return fmt.Errorf("%d of %d bytes came back: %w", len(back), size+5, err)
			}
			return nil
		})
	}
	if err := all.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestAPreviewLeadsToAWorkersServerAcrossTheLink(t *testing.T) {
	t.Parallel()
	options := serving(t)
	hub := startHub(t, options)
	line := newBalancer(t, hub.URL)
	key := "q7Zx" + rand.Text()
	newLaptop(t, hub, "laptop", rig.Options{
		Files: options.Files, Env: []string{"SHOP_KEY=" + key},
		Config: "[credentials.SHOP_KEY]\nvalue = 'env:SHOP_KEY'\nurl = 'http://127.0.0.1:1'\nheader = 'X-Key: {{value}}'\nallow = ['GET /']",
	}).dial(line.URL)
	worker, preview, address := startPreview(hub)

	// One connection that reads nothing holds up no other.
	stuck, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer stuck.Close()
	go func() { _, _ = stuck.Write(make([]byte, 32<<20)) }()
	checkEchoes(t, address, 2, 3<<20)
	checkEchoes(t, address, 300, 100)

	session := rand.Text()
	back, _ := echo(address, []byte("Cookie: a=b; earshot_ses"), []byte("sion7411="+session[:9]), []byte(session[9:]+"; c=D "+key))
	if want := "Cookie: a=b; earshot_session7411=" + strings.Repeat("x", 26) + "; c=D " + strings.Repeat("*", len(key)) + "bye"; string(back) != want {
		t.Errorf("the server got and gave %q", back)
	}
	if back, err := echo(address, []byte("\x16\x03\x01 a TLS greeting")); err == nil {
		t.Errorf("TLS got through: %q", back)
	}
	output, _ := hub.Run("preview", worker, "1")
	wantText(t, "another port", output, "has no server on port 1; it listens on")
	for _, scope := range []string{"read", "send"} {
		token := strings.TrimSpace(hub.MustRun("tokens", "create", scope+"er", "--scope", scope))
		hub.Expect(http.StatusForbidden, http.MethodGet, "/workers/"+worker+"/preview", nil, "Authorization", "Bearer "+token)
	}

	line.route("")
	line.cut()
	rig.Eventually(t, "word of the runner", func() bool { return strings.Contains(preview.Output(), "the runner is away") })
	line.route(hub.URL)
	checkEchoes(t, address, 1, 100)

	hub.MustRun("stop", worker)
	rig.Eventually(t, "the preview to end", preview.Exited)
	wantText(t, "the preview", preview.Output(), "carries no TLS", "has ended (stopped)")
}

func TestAPreviewPassesThroughAnotherHub(t *testing.T) {
	t.Parallel()
	database, options := storetest.Postgres(t), serving(t)
	far := startHub(t, options, "--database", database)
	near := sibling(t, far)
	near.Serve("hub", "--database", database)
	newLaptop(t, far, "laptop", rig.Options{Files: options.Files}).dial(far.URL)
	_, _, address := startPreview(near)
	checkEchoes(t, address, 8, 200<<10)
}

func TestAPreviewEndsAtCtrlC(t *testing.T) {
	t.Parallel()
	_, preview, address := startPreview(rig.Start(t, serving(t)))
	checkEchoes(t, address, 2, 1<<20)
	if code := preview.End(syscall.SIGINT); code != 0 {
		t.Errorf("it ended with %d: %s", code, preview.Output())
	}
}
