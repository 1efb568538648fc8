package live

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

var project = map[string]string{
	"AGENTS.md": "Run the tests with `sh test.sh`.\n",
	"total.sh":  "echo $(($1 - $2))\n",
	"test.sh":   `[ "$(sh total.sh 2 3)" = 5 ] && echo ok || { echo "FAIL: total.sh 2 3 should print 5"; exit 1; }` + "\n",
}

// maxWorkerCalls ends the trial of a model that gets nowhere.
const maxWorkerCalls = 8

// A model's judgement is logged. Only a protocol error fails the test.
func TestAgainstARealModel(t *testing.T) {
	if os.Getenv("EARSHOT_LIVE_URL") == "" {
		t.Skip("skipped: set EARSHOT_LIVE_URL and EARSHOT_LIVE_MODEL")
	}
	for format := range strings.SplitSeq(cmp.Or(os.Getenv("EARSHOT_LIVE_FORMATS"), strings.Join(modeltest.Formats, ",")), ",") {
		t.Run(format+"/router", func(t *testing.T) { tryRouter(t, format) })
		t.Run(format+"/worker", func(t *testing.T) { tryWorker(t, format) })
	}
}

func tryRouter(t *testing.T, format string) {
	w := startLive(t, format, "router")
	var chat string
	for _, text := range []string{"What is the capital of Portugal?", "Please fix the failing tests in the repository."} {
		var id string
		id, chat = w.Send("chat", text)
		var detail api.TriggerDetail
		await(w, func() bool {
			detail = rig.Get[api.TriggerDetail](w.API, "/triggers/"+id)
			return len(detail.Decisions) > 0
		})
		t.Logf("%q: %s", text, detail.Decisions[0].Action)
	}
	logOutcome(t, w, chat)
}

// tryWorker scripts the Router, so that the Worker is tried whatever the model
// makes of routing.
func tryWorker(t *testing.T, format string) {
	w := startLive(t, format, "worker")
	_, chat := w.Send("chat", "Please fix the failing test.")
	await(w, func() bool {
		workers := rig.List[record.Worker](w.API, "/workers")
		return len(workers) > 0 && !workers[0].State.Live() || liveUse(w).calls >= maxWorkerCalls
	})
	worker := rig.List[record.Worker](w.API, "/workers")[0]
	fixed := worker.Branch != "" && strings.Contains(w.Git("show", worker.Branch+":total.sh"), "+")
	t.Logf("the Worker is %s after %d jobs; fixed: %t", worker.State, len(worker.Jobs), fixed)
	logOutcome(t, w, chat)
}

func startLive(t *testing.T, format, role string) *rig.World {
	models := map[string]string{"router": "test/small", "worker": "test/large"}
	models[role] = "live/" + os.Getenv("EARSHOT_LIVE_MODEL")
	key := cmp.Or(os.Getenv("EARSHOT_LIVE_KEY"), "no-key-is-needed")
	w := rig.New(t, rig.Options{Files: project, Env: []string{"LIVE_KEY=" + key}, Script: rig.Roles(rig.Router(func(modeltest.Request, rig.News) rig.Args {
		return rig.Args{"action": "start", "task": "Run `sh test.sh` with the shell tool, fix total.sh so that it passes, and report."}
	}), rig.Steps(rig.Report("Scripted.")))})
	rig.WriteFiles(t, w.Home, map[string]string{"live.toml": fmt.Sprintf(`
providers.test = { format = "openai", base_url = %q, key = "env:MODEL_KEY" }
providers.live = { format = %q, base_url = %q, key = "env:LIVE_KEY", max_output_tokens = %s }
router = { model = %q, context_tokens = 7000 }
worker = { model = %q, context_tokens = 7000 }
`, w.ModelURL, format, witness(t), cmp.Or(os.Getenv("EARSHOT_LIVE_MAX_OUTPUT"), "4000"), models["router"], models["worker"])})
	w.Up("--config", w.Home+"/live.toml")
	return w
}

// witness returns a URL that leads to the endpoint, and fails the test on any
// request that the endpoint refuses.
func witness(t *testing.T) string {
	endpoint, err := url.Parse(os.Getenv("EARSHOT_LIVE_URL"))
	if err != nil {
		t.Fatal(err)
	}
	path := endpoint.Path
	endpoint.Path = ""
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(endpoint) },
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		ModifyResponse: func(resp *http.Response) error {
			if resp.StatusCode/100 == 4 && resp.StatusCode != http.StatusTooManyRequests {
				body, _ := io.ReadAll(resp.Body)
				resp.Body = io.NopCloser(bytes.NewReader(body))
				t.Errorf("the endpoint answered %s: %s", resp.Status, body)
			}
			return nil
		},
	})
	t.Cleanup(server.Close)
	return server.URL + path
}

// await is as patient as a model on a processor needs, but ends at the first problem.
func await(w *rig.World, done func() bool) {
	for !done() {
		status := rig.Get[api.Status](w.API, "/status")
		problem := status.Problem
		for _, worker := range status.Workers {
			problem += worker.Problem
		}
		if problem != "" || w.TB.Failed() {
			w.TB.Fatalf("held up: %s", problem)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

type use struct{ calls, prompt, cached, output int }

func liveUse(w *rig.World) (u use) {
	for _, row := range rig.Get[api.Cost](w.API, "/cost").Items {
		if strings.HasPrefix(row.Model, "live/") {
			u = use{u.calls + row.Calls, u.prompt + row.Prompt, u.cached + row.CacheRead, u.output + row.Output}
		}
	}
	return u
}

func logOutcome(t *testing.T, w *rig.World, thread string) {
	for _, said := range w.Triggers(thread) {
		t.Logf("%s from %s: %s", said.Kind, said.Author, said.Summary)
	}
	used := liveUse(w)
	t.Logf("%+v", used)
	if used.calls == 0 || used.output == 0 {
		t.Error("no call of the model was counted")
	}
}
