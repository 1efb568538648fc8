package cluster

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/runners"
	"earshot/internal/link/wire"
	"earshot/internal/record"
)

func TestMain(m *testing.M) { rig.OwnStores(m) }

// sibling is a World with the same model and configuration, and its own data folder.
func sibling(t *testing.T, w *rig.World) *rig.World {
	other, api := *w, *w.API
	other.API, other.Data = &api, t.TempDir()
	other.Env = append(slices.Clone(w.Env), "EARSHOT_DATA="+other.Data)
	return &other
}

// A laptop is a machine with a runner, which shares nothing with the hub.
type laptop struct {
	*rig.World
	t *testing.T
}

func newLaptop(t *testing.T, hub *rig.World, name string, o rig.Options) *laptop {
	t.Helper()
	output := hub.MustRun("tokens", "create", name, "--scope", "runner")
	o.Env = append(o.Env, "EARSHOT_TOKEN=", "EARSHOT_RUNNER_TOKEN="+strings.TrimSuffix(output, "\n"))
	return &laptop{rig.New(t, o), t}
}

// dial starts the runner, and waits until a hub has welcomed it.
func (l *laptop) dial(hubURL string, args ...string) *laptop {
	l.t.Helper()
	l.Process = rig.Spawn(l.t, l.Command(append([]string{"runner", "--hub", hubURL}, args...)...))
	rig.Eventually(l.t, "the runner to connect", func() bool {
		if l.Process.Exited() {
			l.t.Fatal("the runner has ended")
		}
		return l.welcomes() > 0
	})
	return l
}

func (l *laptop) welcomes() int { return strings.Count(l.Process.Output(), "msg=connected") }

func (l *laptop) touch(name string) { rig.WriteFiles(l.t, l.Workspace, map[string]string{name: ""}) }

func awaitRunner(hub *rig.World, name string, connected bool) {
	hub.TB.Helper()
	rig.Eventually(hub.TB, "the state of the runner "+name, func() bool {
		return slices.ContainsFunc(rig.List[runners.Runner](hub.API, "/runners"), func(r runners.Runner) bool {
			return r.Name == name && r.Connected == connected
		})
	})
}

func wantText(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q:\n%s", what, phrase, record.Tail(text, 3000))
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// workOrReply starts a Worker for a message with "work" in it, and answers any other.
var workOrReply = rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
	if strings.Contains(news.Text, "please work") {
		return rig.Args{"action": "start", "task": "Do as asked."}
	}
	return rig.Args{"action": "reply", "text": "Heard " + news.ID}
})

// oneJob is a Worker that runs a command and reports at its end. It keeps no
// state, so any number of Workers can share it, on any hub.
func oneJob(command string) modeltest.Script {
	return func(_ context.Context, req modeltest.Request) modeltest.Reply {
		switch text := req.Text(); {
		case strings.Contains(text, " job_done") || strings.Contains(text, " job_failed"):
			return rig.Report("Finished.")
		case strings.Contains(text, "start_job {"):
			return rig.Wait
		}
		return rig.Call("start_job", rig.Args{"command": command, "idempotency_key": "the job"})
	}
}

// A balancer stands between runners and hubs, as a proxy would. It sees every
// frame of a link.
type balancer struct {
	URL string

	mu     sync.Mutex
	target string
	links  []context.CancelFunc
	frames [][]byte
}

func newBalancer(t *testing.T, target string) *balancer {
	b := &balancer{target: target}
	server := httptest.NewServer(b)
	b.URL = server.URL
	t.Cleanup(func() {
		b.cut()
		server.Close()
	})
	return b
}

func (b *balancer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	b.mu.Lock()
	target := b.target
	b.links = append(b.links, cancel)
	b.mu.Unlock()
	hub, _, err := websocket.Dial(ctx, target+r.URL.Path, &websocket.DialOptions{HTTPHeader: r.Header}) //nolint:bodyclose // The library closes it.
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = hub.CloseNow() }()
	runner, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = runner.CloseNow() }()
	pass := func(from, to *websocket.Conn) {
		defer cancel()
		from.SetReadLimit(wire.MaxFrame)
		for {
			kind, frame, err := from.Read(ctx)
			if err != nil || to.Write(ctx, kind, frame) != nil {
				return
			}
			b.mu.Lock()
			b.frames = append(b.frames, frame)
			b.mu.Unlock()
		}
	}
	go pass(hub, runner)
	pass(runner, hub)
}

// route sends new links to a hub. With "", they fail.
func (b *balancer) route(target string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.target = target
}

// cut drops the links that are open.
func (b *balancer) cut() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, cancel := range b.links {
		cancel()
	}
	b.links = nil
}
