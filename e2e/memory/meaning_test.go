package memory

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// A provider keeps what it is sent to embed. With a status, it answers those calls with that.
type provider struct {
	*modeltest.Server
	url    string
	status int

	mu    sync.Mutex
	calls []embeddingCall
}

type embeddingCall struct {
	Input      []string
	Dimensions int
}

func newProvider(t *testing.T, status int, script modeltest.Script) *provider {
	p := &provider{Server: modeltest.New(script), status: status}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL + "/v1"
	return p
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/embeddings") {
		var call embeddingCall
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &call)
		p.mu.Lock()
		p.calls = append(p.calls, call)
		p.mu.Unlock()
		if r.Body = io.NopCloser(bytes.NewReader(body)); p.status != 0 {
			http.Error(w, "no such thing", p.status)
			return
		}
	}
	p.Server.ServeHTTP(w, r)
}

func (p *provider) embeddingCalls() []embeddingCall {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

func (p *provider) embedded() string {
	var texts []string
	for _, call := range p.embeddingCalls() {
		texts = append(texts, call.Input...)
	}
	return strings.Join(texts, "\n")
}

func (p *provider) await(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		rig.Eventually(t, "the embedding of "+phrase, func() bool { return strings.Contains(p.embedded(), phrase) })
	}
}

// learntNothing checks that each line that was embedded is in a conversation too.
func (p *provider) learntNothing(t *testing.T) {
	t.Helper()
	var chat strings.Builder
	for _, req := range p.Requests() {
		chat.WriteString(req.System + " " + strings.Join(strings.Fields(strings.ReplaceAll(req.Text(), `\"`, `"`)), " "))
	}
	for line := range strings.SplitSeq(p.embedded(), "\n") {
		if !strings.Contains(chat.String(), line) {
			t.Errorf("the provider learnt %q", line)
		}
	}
}

// onOpenAI has the Router on the preset openai, at another address.
func onOpenAI(p *provider, config string) rig.Options {
	return rig.Options{
		Router: `model = "openai/small"`, Env: []string{"OPENAI_API_KEY=" + record.StepPrefix.New()},
		Config: fmt.Sprintf("[providers.openai]\nbase_url = %q\n%s", p.url, config),
	}
}

func searchFor(w *rig.World, query string) search.Results {
	return rig.Get[search.Results](w.API, "/search?q="+url.QueryEscape(query))
}

func TestByDefaultTheProviderLearnsNothingNew(t *testing.T) {
	t.Parallel()
	hosted := newProvider(t, 0, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if _, id, asked := strings.Cut(req.Last().Text, "> Open "); asked {
			return rig.Call("recall", rig.Args{"id": strings.Fields(id)[0], "grep": "walrus"})
		}
		if strings.Contains(req.LastText(), "walrus") {
			return modeltest.Reply{Text: "It is about an animal with tusks."}
		}
		return rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
			if strings.Contains(news.Text, "Count") {
				return rig.Args{"action": "start", "task": "Count the lighthouses on the coast."}
			}
			return rig.Args{"action": "reply", "text": "Noted, and \"filed\" under gardening."}
		})(ctx, req)
	})
	local := newProvider(t, 0, rig.Steps(
		rig.Call("shell", rig.Args{"command": "echo the PRIVATE output of a local job"}),
		rig.Call("search", rig.Args{"query": "a PRIVATE query"}),
		rig.Report("A PRIVATE finding that only the local model wrote.")))
	options := onOpenAI(hosted, fmt.Sprintf("[providers.local]\nbase_url = %q\n[github]\nwebhook_secret = \"env:HOOK\"\n", local.url))
	secret := record.StepPrefix.New()
	options.Worker, options.Env = `model = "local/large"`, append(options.Env, "HOOK="+secret)
	w := rig.Start(t, options)

	stranger, _ := w.GitHub(secret, "issues", []byte(`{"action": "opened", "repository": {"full_name": "acme/pay"}, "sender": {"login": "eve"},
		"issue": {"number": 7, "title": "A PRIVATE title by a stranger", "body": "PRIVATE words by a stranger", "user": {"login": "eve"}}}`))
	filler := strings.Repeat("an unread PRIVATE line of the log\n", 8)
	sent := w.Expect(202, "POST", "/triggers", rig.Args{
		"thread": "chat", "text": "The tomatoes need water, says " + stranger, "body": filler + "the walrus sleeps on the pier\n" + filler,
	})
	id, chat := sent.Field("id"), sent.Field("thread_id")
	hosted.await(t, "The tomatoes need water", `"filed" under gardening`)
	if strings.Contains(hosted.embedded(), "walrus") {
		t.Error("a line of the log was embedded before it was shown")
	}
	w.Send("coast", "Count them, please")
	w.AwaitWorker(0, record.WorkerDone)
	hosted.await(t, "Count the lighthouses")

	w.Send("chat", "Open "+id)
	w.AwaitTrigger(chat, record.KindReply, "tusks")
	hosted.await(t, "the walrus sleeps", "animal with tusks")
	// The last answer is in a request only after one more message.
	w.Send("chat", "Thanks for all of that")
	hosted.await(t, "Thanks for all")
	hosted.learntNothing(t)

	// From the stored steps alone, as after an upgrade.
	before := len(hosted.embedded())
	w.MustRun("search", "--rebuild")
	for _, phrase := range []string{"the walrus sleeps", "under gardening", "Count the lighthouses", "Thanks for all"} {
		rig.Eventually(t, phrase+" anew", func() bool { return strings.Contains(hosted.embedded()[before:], phrase) })
	}
	hosted.learntNothing(t)
	if all := hosted.embedded(); strings.Contains(all, "PRIVATE query") || strings.Contains(all, "stranger") || local.embedded() != "" {
		t.Errorf("embedded:\n%s", all)
	}

	w.Expect(200, "GET", "/search?mode=text&q=unsent", nil)
	rig.Eventually(t, "a hit by meaning", func() bool {
		found := rig.Get[search.Results](w.API, "/search?mode=vector&q=tomatoes+need+water")
		return len(found.Items) > 0 && found.Items[0].ID == id && found.Degraded == ""
	})
	if strings.Contains(hosted.embedded(), "unsent") || hosted.embeddingCalls()[0].Dimensions != 512 {
		t.Errorf("calls: %+v", hosted.embeddingCalls())
	}
	for _, command := range [][]string{{"search", "--status"}, {"doctor"}} {
		if printed, _ := w.Run(command...); !strings.Contains(printed, "openai/text-embedding-3-small") || !strings.Contains(printed, "shown or wrote") {
			t.Errorf("%s printed:\n%s", command, printed)
		}
	}

	options.Config += "[search]\nembeddings = \"openai/text-embedding-3-small\""
	w.Configure(options)
	w.MustRun("reload")
	hosted.await(t, "PRIVATE words by a stranger", "PRIVATE finding")
}

func TestAWorkersProviderEmbedsWhatTheWorkerSaw(t *testing.T) {
	t.Parallel()
	hosted := newProvider(t, 0, rig.Steps(
		rig.Call("shell", rig.Args{"command": "echo there are $((6*7)) lighthouses on this coast"}),
		rig.Call("search", rig.Args{"query": "beacons by the sea"}),
		rig.Report("All of the lighthouses are counted.")))
	local := newProvider(t, 0, rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if strings.Contains(news.Text, "Count") {
			return rig.Args{"action": "start", "task": "Count the lighthouses on the coast."}
		}
		return rig.Args{"action": "reply", "text": "A PRIVATE answer of the local model."}
	}))
	options := onOpenAI(hosted, fmt.Sprintf("[providers.local]\nbase_url = %q", local.url))
	options.Router, options.Worker = `model = "local/small"`, `model = "openai/large"`
	w := rig.Start(t, options)
	_, chat := w.Send("chat", "A PRIVATE question for the local model")
	w.AwaitTrigger(chat, record.KindReply, "PRIVATE")
	w.Send("coast", "Count them, please")
	hosted.await(t, "Count the lighthouses", "there are 42 lighthouses", "All of the lighthouses are counted")
	if strings.Contains(hosted.embedded(), "PRIVATE") {
		t.Errorf("embedded:\n%s", hosted.embedded())
	}
}

func TestEmbeddingIsPausedAndCounted(t *testing.T) {
	t.Parallel()
	hosted := newProvider(t, 0, ignoreAll)
	w := rig.Start(t, onOpenAI(hosted, "[search]\nembeddings = \"openai/text-embedding-3-small\""))
	w.MustRun("pause")
	w.Send("chat", "sent during the pause")
	if found := searchFor(w, "pause"); len(found.Items) == 0 || !strings.Contains(found.Degraded, "earshot resume") {
		t.Errorf("while paused: %+v", found)
	}
	if printed := w.MustRun("search", "--status"); !strings.Contains(printed, "Embedding waits: Earshot is paused") || hosted.embedded() != "" {
		t.Errorf("%q was embedded, and the status is:\n%s", hosted.embedded(), printed)
	}
	w.MustRun("resume")
	hosted.await(t, "sent during the pause")
	searchFor(w, "a query")
	rig.Eventually(t, "every call in the ledger", func() bool {
		rows := rig.Get[api.Cost](w.API, "/cost").Items
		last := rows[len(rows)-1]
		return last.Agent == "search" && last.Model == "openai/text-embedding-3-small" && last.Calls == len(hosted.embeddingCalls()) &&
			last.Cost > 0.0199e-6*float64(last.Prompt) && last.Cost < 0.0201e-6*float64(last.Prompt)
	})
}

func TestAnEndpointWithNoEmbeddingsIsLeftAlone(t *testing.T) {
	t.Parallel()
	hosted := newProvider(t, http.StatusNotFound, ignoreAll)
	w := rig.Start(t, onOpenAI(hosted, ""))
	w.Send("chat", "The tomatoes need water")
	rig.Eventually(t, "the refusal", func() bool { return rig.Get[search.IndexStatus](w.API, "/search/status").Problem != "" })
	w.Send("chat", "So do the beans")
	if found := searchFor(w, "beans"); len(found.Items) == 0 || found.Degraded != "" {
		t.Errorf("%+v", found)
	}
	if hosted.embedded() != "Earshot" || strings.Contains(w.Process.Output(), "embedding failed") {
		t.Errorf("it was sent %q, and the log is:\n%s", hosted.embedded(), w.Process.Output())
	}
}

func TestEvalIsPausedCappedAndCounted(t *testing.T) {
	t.Parallel()
	options := rig.Options{Script: ignoreAll, Provider: "price = { input = 1, output = 2 }"}
	w := rig.Start(t, options)
	rig.WriteFiles(t, w.Home, map[string]string{"events.jsonl": `{"text": "hello"}`})
	eval := func(refusal string, calls int) {
		t.Helper()
		args := []string{"eval", "--events", w.Home + "/events.jsonl", "test/a", "test/b"}
		if w.OnPostgres() && w.Process.Exited() {
			args = append(args, "--database", w.Database)
		}
		printed, code := w.Run(args...)
		if (code != 0) != (refusal != "") || !strings.Contains(printed, refusal) || len(w.Model.Requests()) != calls {
			t.Fatalf("exit code %d after %d calls, want %q after %d:\n%s", code, len(w.Model.Requests()), refusal, calls, printed)
		}
	}
	eval("", 2)
	w.MustRun("pause")
	eval("Earshot is paused", 2)
	w.Process.Kill()
	eval("Earshot is paused", 2)
	w.Up()
	w.MustRun("resume")
	w.Process.Kill()
	eval("", 4)

	options.Config = "[limits]\ncost_per_day = 0.07"
	w.Configure(options)
	eval("cost_per_day", 4)
	w.Up()
	rows := rig.Get[api.Cost](w.API, "/cost").Items
	if len(rows) != 2 || rows[0].Agent != "eval" || rows[0].Model != "test/a" || rows[0].Calls != 2 || rows[0].Cost <= 0 {
		t.Errorf("the ledger: %+v", rows)
	}
}
