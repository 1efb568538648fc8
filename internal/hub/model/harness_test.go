package model_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/model/providers"
)

// TestMain seeds the property tests; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// A dialect is a format, and a model that decides how it is spoken.
type dialect struct{ format, model string }

var dialects = []dialect{
	{modeltest.Anthropic, "claude-sonnet-5-6"},
	{modeltest.Responses, "gpt-6.2-sol"},
	{modeltest.Chat, "gpt-6-luna"},
	{modeltest.Chat, "deepseek-flash"},
	{modeltest.Chat, "kimi-k3"},
	{modeltest.Chat, "gemini-3"},
	{modeltest.Chat, "anthropic/claude-sonnet-5.6"},
	{modeltest.Chat, "small"},
}

func (d dialect) String() string { return d.format + "," + d.model }

func eachDialect(t *testing.T, test func(*testing.T, dialect)) {
	for _, d := range dialects {
		t.Run(d.String(), func(t *testing.T) { test(t, d) })
	}
}

func eachFormat(t *testing.T, test func(*testing.T, dialect)) {
	for _, format := range modeltest.Formats {
		t.Run(format, func(t *testing.T) { test(t, dialect{format, "small"}) })
	}
}

// testKey is what every client sends.
var testKey = "made-up-" + rand.Text()

// catalog has one provider, "test". settings are more keys for its section.
func (d dialect) catalog(tb testing.TB, url, settings string) *providers.Catalog {
	tb.Helper()
	cfg, err := config.Parse("test.toml", fmt.Appendf(nil,
		"[providers.test]\nformat = %q\nbase_url = %q\nkey = 'env:TEST_KEY'\nmax_output_tokens = 1000\n%s", d.format, url+"/v1", settings))
	if err != nil {
		tb.Fatal(err)
	}
	catalog, err := providers.New(cfg, "", func(context.Context, string) (string, error) { return testKey, nil })
	if err != nil {
		tb.Fatal(err)
	}
	return catalog
}

func (d dialect) open(tb testing.TB, catalog *providers.Catalog) *model.Model {
	tb.Helper()
	opened, err := catalog.Open(tb.Context(), "test/"+d.model)
	if err != nil {
		tb.Fatal(err)
	}
	return opened
}

func listen(tb testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}

// serve returns a model that calls handler over a loopback socket.
func (d dialect) serve(tb testing.TB, handler http.Handler) *model.Model {
	return d.open(tb, d.catalog(tb, listen(tb, handler), ""))
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// through returns a model whose calls go to f, with no socket.
func (d dialect) through(tb testing.TB, settings string, f transport) *model.Model {
	catalog := d.catalog(tb, "http://127.0.0.1", settings)
	catalog.Transports = map[string]http.RoundTripper{"test": f}
	return d.open(tb, catalog)
}

// canned returns a model that always gets the same stream.
func (d dialect) canned(tb testing.TB, stream string) *model.Model {
	return d.through(tb, "", func(*http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		recorder.Header().Set("Content-Type", "text/event-stream")
		_, _ = recorder.WriteString(stream)
		return recorder.Result(), nil
	})
}

// events makes a stream with each line as one event's data.
func events(lines ...string) string { return "data: " + strings.Join(lines, "\n\ndata: ") + "\n\n" }

// replying returns a server that gives the replies in order, and then the last.
func replying(replies ...modeltest.Reply) *modeltest.Server {
	var server *modeltest.Server
	server = modeltest.New(func(context.Context, modeltest.Request) modeltest.Reply {
		return replies[min(len(server.Requests()), len(replies))-1]
	})
	server.Key = testKey
	return server
}

func user(text string) model.Message { return model.Message{Role: model.User, Text: text} }

func ask(text string) model.Request {
	return model.Request{
		System: "You keep <listening> & answer.", CacheKey: "conversation", Messages: []model.Message{user(text)},
		Tools: []model.Tool{
			{Name: "shell", Description: "Runs a command.", Schema: json.RawMessage(`{"type": "object", "properties": {"command": {"type": "string"}}}`)},
			{Name: "status"},
		},
	}
}

// step makes a call and appends the answer, by way of JSON as a store would,
// and then a turn that gives each call the result.
func step(t interface{ Fatal(...any) }, client model.Client, req *model.Request, result, text string) model.Answer {
	answer, err := client.Complete(context.Background(), *req)
	if err != nil {
		t.Fatal(err)
	}
	var stored model.Message
	saved, err := json.Marshal(answer.Message)
	if err := errors.Join(err, json.Unmarshal(saved, &stored)); err != nil {
		t.Fatal(err)
	}
	next := user(text)
	for _, call := range stored.Calls {
		next.Results = append(next.Results, model.ToolResult{CallID: call.ID, Text: result})
	}
	req.Messages = append(req.Messages, stored, next)
	return answer
}

// fails asserts that a call fails with the fault, in words that hold each
// fragment and not the key.
func fails(t *testing.T, client model.Client, req model.Request, fault model.Fault, fragments ...string) model.Error {
	t.Helper()
	answer, err := client.Complete(t.Context(), req)
	failed, ok := errors.AsType[*model.Error](err)
	if !ok || failed.Fault != fault || answer.Message.Role != "" {
		t.Fatalf("got %+v and the error %q (%s), want only %s", answer, err, model.FaultOf(err), fault)
	}
	for _, fragment := range fragments {
		if !strings.Contains(failed.Message, fragment) {
			t.Errorf("%q does not say %q", failed.Message, fragment)
		}
	}
	if strings.Contains(failed.Message, testKey[8:20]) {
		t.Errorf("%q holds the key", failed.Message)
	}
	return *failed
}
