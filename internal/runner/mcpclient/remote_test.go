package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"earshot/internal/mcptasks"
)

// A fake answers a method with the JSON of a result, or writes its own answer and returns "".
type fake func(w http.ResponseWriter, r *http.Request, method string, p params) string

func (f fake) RoundTrip(r *http.Request) (*http.Response, error) {
	var m struct {
		ID     json.RawMessage
		Method string
		Params params
	}
	if r.Body != nil {
		_ = json.NewDecoder(r.Body).Decode(&m)
	}
	w := httptest.NewRecorder()
	if result := f(w, r, m.Method, m.Params); result != "" {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	}
	return w.Result(), nil
}

func (f fake) client(t *testing.T) *Client {
	c := New(Options{Name: "s", URL: "http://127.0.0.1/mcp?private", Transport: f})
	t.Cleanup(c.Close)
	return c
}

const fine = `{"content":[{"type":"text","text":"fine"}]}`

// modern lists its tools on two pages, and leaves the rest to f.
func modern(f fake) fake {
	return func(w http.ResponseWriter, r *http.Request, method string, p params) string {
		switch {
		case method == "server/discover":
			return `{"supportedVersions":["2026-07-28"]}`
		case method == "tools/list" && p.Cursor == "":
			return `{"nextCursor":"2","tools":[{"name":"bad","inputSchema":{"properties":{"a":{"items":{"type":"string","x-mcp-header":"A"}}}}}]}`
		case method == "tools/list":
			return `{"tools":[{"name":"t","inputSchema":{"properties":{"n":{"type":"integer","x-mcp-header":"N"},
				"o":{"type":"string","x-mcp-header":"O"},
				"in":{"properties":{"city":{"type":"string","x-mcp-header":"City"}}}}}}]}`
		}
		return f(w, r, method, p)
	}
}

func mustBeFine(t *testing.T, c *Client, arguments string, hooks Hooks) {
	t.Helper()
	if result, err := c.Call(t.Context(), "t", []byte(arguments), hooks); err != nil || textOf(result) != "fine" {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestArgumentsAreMirroredAndQuestionsAnswered(t *testing.T) {
	c := modern(func(_ http.ResponseWriter, r *http.Request, _ string, p params) string {
		if h := r.Header; h.Get("Mcp-Param-N") != "7" || mcptasks.DecodeHeader(h.Get("Mcp-Param-City")) != "Köln" ||
			h["Mcp-Param-O"] != nil || h.Get("Mcp-Name") != "t" {
			t.Errorf("the headers are %v", h)
		}
		if p.RequestState != nil && *p.RequestState == "opaque" && p.InputResponses["q"].Action == "decline" {
			return fine
		}
		return `{"resultType":"input_required","requestState":"opaque","inputRequests":{"q":{"method":"elicitation/create"}}}`
	}).client(t)
	if tools, err := c.Tools(t.Context()); len(tools) != 1 {
		t.Errorf("the tools are %v, %v", tools, err)
	}
	mustBeFine(t, c, `{"n":7,"o":null,"in":{"city":"Köln"}}`, Hooks{})
}

func TestTaskIsPolledAtItsIntervalThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, asked, answered := time.Now(), 0, false
		var polls []int
		c := modern(func(w http.ResponseWriter, _ *http.Request, method string, p params) string {
			switch method {
			case "tools/call":
				return `{"resultType":"task","taskId":"x","status":"working"}`
			case "tasks/update":
				answered = p.InputResponses["q"].Action == "accept"
				return `{}`
			case "tasks/get":
				if polls = append(polls, int(time.Since(start).Milliseconds())); answered {
					return `{"taskId":"x","status":"completed","result":` + fine + `}`
				} else if len(polls) != 2 {
					return `{"taskId":"x","status":"input_required","pollIntervalMs":7000,"inputRequests":{"q":{"method":"elicitation/create"}}}`
				}
			}
			w.WriteHeader(http.StatusBadGateway)
			return ""
		}).client(t)
		mustBeFine(t, c, "", Hooks{Ask: func(context.Context, string, mcptasks.Question) (mcptasks.Answer, error) {
			asked++
			time.Sleep(20 * time.Second)
			return mcptasks.Answer{Action: "accept"}, nil
		}})
		if !slices.Equal(polls, []int{0, 7000, 7200, 14200, 20000}) || asked != 1 {
			t.Errorf("it polled at %v, and asked %d times", polls, asked)
		}
	})
}

func TestForgottenSessionIsOpenedAgain(t *testing.T) {
	sessions, calls := 0, 0
	c := fake(func(w http.ResponseWriter, r *http.Request, method string, _ params) string {
		switch id := r.Header.Get(sessionHeader); {
		case method == "initialize":
			sessions++
			w.Header().Set(sessionHeader, fmt.Sprint(sessions))
			return `{"protocolVersion":"2025-06-18"}`
		case id == "" || r.Header.Get("MCP-Protocol-Version") != "2025-06-18":
			w.WriteHeader(http.StatusBadRequest)
		case method == "tools/list":
			return `{"tools":[{"name":"t"}]}`
		case method == "tools/call" && id == "1":
			w.WriteHeader(http.StatusNotFound)
		case method == "tools/call":
			calls++
			return fine
		}
		return ""
	}).client(t)
	if mustBeFine(t, c, "", Hooks{}); sessions != 2 || calls != 1 {
		t.Errorf("%d sessions and %d calls", sessions, calls)
	}
}

func TestBadAnswersAreClearErrorsAndNeverRetried(t *testing.T) {
	huge := strings.Repeat("x", MaxMessage+1)
	for _, c := range []struct {
		status     int
		kind, body string
		want       error
	}{
		{200, "text/html", "<html>", ErrJunk},
		{200, "application/json", huge, ErrTooLarge},
		{200, "text/event-stream", "data: " + huge + "\n\n", ErrTooLarge},
		{200, "text/event-stream", ": nothing\n\n", ErrUnreachable},
		{401, "", "", ErrDenied},
		{503, "", "", ErrUnreachable},
	} {
		calls := 0
		_, err := modern(func(w http.ResponseWriter, _ *http.Request, _ string, _ params) string {
			calls++
			w.Header().Set("Content-Type", c.kind)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
			return ""
		}).client(t).Call(t.Context(), "t", nil, Hooks{})
		if !errors.Is(err, c.want) || calls != 1 || errors.Is(err, ErrUnreachable) != strings.Contains(err.Error(), "may have run") ||
			strings.Contains(err.Error(), "private") {
			t.Errorf("%d %s: %v, after %d calls", c.status, c.kind, err, calls)
		}
	}
}

func TestAnOutageIsNotTakenForAnEarlierServer(t *testing.T) {
	var methods []string
	_, err := fake(func(w http.ResponseWriter, _ *http.Request, method string, _ params) string {
		methods = append(methods, method)
		w.WriteHeader(http.StatusBadGateway)
		return ""
	}).client(t).Tools(t.Context())
	if !errors.Is(err, ErrUnreachable) || len(methods) != 1 {
		t.Errorf("got %v, after %q", err, methods)
	}
}

func TestAnEarlierServersQuestionIsAnsweredInItsSession(t *testing.T) {
	answers, ended := make(chan string, 1), make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
			Result json.RawMessage
		}
		_ = json.NewDecoder(r.Body).Decode(&m)
		w.Header().Set("Content-Type", "text/event-stream")
		say := func(result string) {
			fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":%s}`+"\n\n", m.ID, result)
		}
		switch {
		case m.Method == "initialize":
			w.Header().Set(sessionHeader, "one")
			say(`{"protocolVersion":"2025-06-18"}`)
		case r.Header.Get(sessionHeader) != "one":
			w.WriteHeader(http.StatusBadRequest)
		case r.Method == http.MethodDelete:
			ended <- r.Header.Get(sessionHeader)
		case m.Method == "tools/list":
			say(`{"tools":[{"name":"t"}]}`)
		case m.Method == "tools/call":
			fmt.Fprint(w, `data: {"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"Sure?"}}`+"\n\n")
			w.(http.Flusher).Flush()
			if answer := <-answers; answer != `{"action":"accept","content":{}}` {
				t.Errorf("the answer is %s", answer)
			}
			say(fine)
		case m.Result != nil:
			answers <- string(m.Result)
		}
	}))
	defer server.Close()
	c := New(Options{URL: server.URL, Transport: server.Client().Transport})
	mustBeFine(t, c, "", Hooks{Ask: func(context.Context, string, mcptasks.Question) (mcptasks.Answer, error) {
		return mcptasks.Answer{Action: "accept", Content: map[string]any{}}, nil
	}})
	if c.Close(); len(ended) != 1 {
		t.Error("the session was not ended")
	}
}

func FuzzAnAnswerIsAResponseOrAnError(f *testing.F) {
	const note = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"_meta":{},"name":"a"}}`
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no"}}`), false)
	f.Add([]byte("event: message\ndata: "+note+"\n\n: ping\r\n\r\ndata: {\"jsonrpc\":\"2.0\",\ndata: \"id\":\"a\",\"result\":{}}\n\n"), true)
	f.Fuzz(func(t *testing.T, body []byte, streamed bool) {
		server := fake(func(w http.ResponseWriter, _ *http.Request, _ string, _ params) string {
			if streamed {
				w.Header().Set("Content-Type", "text/event-stream")
			}
			_, _ = w.Write(body)
			return ""
		})
		id, _ := jsonrpc.MakeID("a")
		call := &jsonrpc.Request{ID: id, Method: "tools/list"}
		response, err := Post(t.Context(), Options{URL: "http://127.0.0.1/mcp", Transport: server}, call, func(*jsonrpc.Request) {})
		if err != nil {
			return
		}
		again, _ := jsonrpc.EncodeMessage(response)
		if _, err := jsonrpc.DecodeMessage(again); err != nil {
			t.Errorf("it took %s for a response: %v", again, err)
		}
	})
}
