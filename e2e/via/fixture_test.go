package via

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/link/wire"
)

func TestMain(m *testing.M) { rig.OwnStores(m) }

// A pair is a hub with no key, and a laptop that has it.
type pair struct {
	t           *testing.T
	hub, laptop *rig.World
	tap         *tap
}

// newPair starts the hub alone. The provider is the laptop's.
func newPair(t *testing.T, format string, script modeltest.Script, hubArgs ...string) *pair {
	p := &pair{t: t, laptop: rig.New(t, rig.Options{Script: script, Refusals: true})}
	p.hub = rig.New(t, rig.Options{Router: `model = "test/small"`, Worker: `model = "test/large"`,
		Config: fmt.Sprintf("[providers.test]\nformat = %q\nbase_url = %q\nvia = \"laptop\"", format, p.laptop.ModelURL)})
	p.hub.Serve(append([]string{"hub"}, hubArgs...)...)
	p.tap = newTap(t, p.hub.URL)
	token := strings.TrimSpace(p.hub.MustRun("tokens", "create", "laptop", "--scope", "runner"))
	p.laptop.Env = append(p.laptop.Env, "EARSHOT_TOKEN=", "EARSHOT_RUNNER_TOKEN="+token)
	preset, url := "openai", p.laptop.ModelURL
	if format == modeltest.Anthropic {
		preset, url = "anthropic", strings.TrimSuffix(url, "/v1")
	}
	p.configureLaptop(fmt.Sprintf("[credentials.MODEL_KEY]\nvalue = \"env:MODEL_KEY\"\npreset = %q\nurl = %q\n[providers.test]\ncredential = \"MODEL_KEY\"\n", preset, url))
	return p
}

func (p *pair) configureLaptop(text string) {
	rig.WriteFiles(p.t, filepath.Dir(p.laptop.ConfigFile), map[string]string{filepath.Base(p.laptop.ConfigFile): text})
}

// dial starts the runner, in place of any earlier one.
func (p *pair) dial() {
	if p.laptop.Process != nil {
		p.laptop.Process.Kill()
	}
	p.laptop.Process = rig.Spawn(p.t, p.laptop.Command("runner", "--hub", p.tap.url))
	rig.Eventually(p.t, "the runner to connect", func() bool {
		if p.laptop.Process.Exited() {
			p.t.Fatal("the runner has ended")
		}
		return p.welcomes() > 0
	})
}

func (p *pair) welcomes() int { return strings.Count(p.laptop.Process.Output(), "msg=connected") }

func (p *pair) awaitStatus(phrase string) {
	p.t.Helper()
	rig.Eventually(p.t, "the status to say "+phrase, func() bool {
		return strings.Contains(string(p.hub.Expect(http.StatusOK, http.MethodGet, "/status", nil).Body), phrase)
	})
}

// checkKeyStayedHome looks wherever the hub could have come by the key.
func (p *pair) checkKeyStayedHome() {
	p.t.Helper()
	seen := map[string]string{"environment": strings.Join(p.hub.Process.Cmd.Env, "\n"), "log": p.hub.Process.Output(), "link": p.tap.traffic()}
	seen["compressed rows"] = string(p.hub.Unpacked())
	err := filepath.WalkDir(filepath.Dir(p.hub.Data), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path) // a journal may have gone meanwhile
			seen[path] = string(content)
		}
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	for where, text := range seen {
		if strings.Contains(text, p.laptop.ModelKey) {
			p.t.Errorf("the key is in the hub's %s", where)
		}
	}
}

// A tap stands between the runner and the hub, and sees every frame.
type tap struct {
	url string

	mu    sync.Mutex
	seen  bytes.Buffer
	links []context.CancelFunc
}

func newTap(t *testing.T, hubURL string) *tap {
	tp := &tap{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		hub, _, err := websocket.Dial(ctx, hubURL+wire.Path, &websocket.DialOptions{HTTPHeader: r.Header}) //nolint:bodyclose // The library closes it.
		if err != nil {
			return
		}
		defer func() { _ = hub.CloseNow() }()
		if runner, err := websocket.Accept(w, r, nil); err == nil {
			defer func() { _ = runner.CloseNow() }()
			tp.mu.Lock()
			tp.links = append(tp.links, cancel)
			tp.mu.Unlock()
			go func() { tp.pass(ctx, hub, runner); cancel() }()
			tp.pass(ctx, runner, hub)
		}
	}))
	t.Cleanup(func() { tp.cut(); server.Close() })
	tp.url = server.URL
	return tp
}

// pass keeps each frame, and in the clear what it has in base64.
func (tp *tap) pass(ctx context.Context, from, to *websocket.Conn) {
	from.SetReadLimit(wire.MaxFrame)
	for {
		kind, data, err := from.Read(ctx)
		if err != nil {
			return
		}
		var frame struct {
			Call    struct{ Argument struct{ Body []byte } }
			Outcome struct{ Result struct{ Data []byte } }
		}
		_ = json.Unmarshal(data, &frame) // other calls have other shapes
		tp.mu.Lock()
		tp.seen.Write(slices.Concat(data, frame.Call.Argument.Body, frame.Outcome.Result.Data))
		tp.mu.Unlock()
		if to.Write(ctx, kind, data) != nil {
			return
		}
	}
}

func (tp *tap) traffic() string {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	return tp.seen.String()
}

func (tp *tap) cut() {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	for _, cancel := range tp.links {
		cancel()
	}
}
