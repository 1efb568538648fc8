package mcpclient

import (
	"context"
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

	"earshot/internal/mcpwire"
)

// A fake answers a method with the JSON of a result, or writes its own answer and returns "".
type fake func(w http.ResponseWriter, r *http.Request, method string, p mcpwire.Params) string

func (f fake) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	m, _ := mcpwire.Parse(body)
	p, _ := m.Read()
	w := httptest.NewRecorder()
	if result := f(w, r, m.Method, p); result != "" {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	}
	return w.Result(), nil
}

func (f fake) client() *Client {
	return New(Options{Name: "s", URL: "http://127.0.0.1/mcp", Transport: f})
}

const fine = `{"content":[{"type":"text","text":"fine"}]}`

// modern lists its tools on two pages, and leaves the rest to f.
func modern(f fake) fake {
	return func(w http.ResponseWriter, r *http.Request, method string, p mcpwire.Params) string {
		switch {
		case method == "server/discover":
			return `{"supportedVersions":["2026-07-28"]}`
		case method == "tools/list" && p.Cursor == "":
			return `{"nextCursor":"2","tools":[{"name":"bad","inputSchema":{"properties":{"a":{"items":{"type":"string","x-mcp-header":"A"}}}}}]}`
		case method == "tools/list":
			return `{"tools":[{"name":"t","inputSchema":{"properties":{"n":{"type":"integer","x-mcp-header":"N"},"o":{"type":"string","x-mcp-header":"O"},
				"in":{"properties":{"city":{"type":"string","x-mcp-header":"City"}}}}}}]}`
		}
		return f(w, r, method, p)
	}
}

func mustBeFine(t *testing.T, c *Client, arguments string, hooks Hooks) {
	t.Helper()
	if result, err := c.Call(t.Context(), "t", []byte(arguments), hooks); err != nil || result.String() != "fine" {
		t.Fatalf("got %q, %v", result, err)
	}
}

func TestArgumentsAreMirroredAndQuestionsAnswered(t *testing.T) {
	c := modern(func(_ http.ResponseWriter, r *http.Request, _ string, p mcpwire.Params) string {
		if h := r.Header; h.Get("Mcp-Param-N") != "7" || mcpwire.DecodeHeader(h.Get("Mcp-Param-City")) != "Köln" || h["Mcp-Param-O"] != nil || h.Get("Mcp-Name") != "t" {
			t.Errorf("the headers are %v", h)
		}
		if p.RequestState != nil && *p.RequestState == "opaque" && p.InputResponses["q"].Action == "decline" {
			return fine
		}
		return `{"resultType":"input_required","requestState":"opaque","inputRequests":{"q":{"method":"elicitation/create"}}}`
	}).client()
	if tools, err := c.Tools(t.Context()); len(tools) != 1 {
		t.Errorf("the tools are %v, %v", tools, err)
	}
	mustBeFine(t, c, `{"n":7,"o":null,"in":{"city":"Köln"}}`, Hooks{})
}

func TestTaskIsPolledAtItsIntervalThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, asked, answered := time.Now(), 0, false
		var polls []int
		c := modern(func(w http.ResponseWriter, _ *http.Request, method string, p mcpwire.Params) string {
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
		}).client()
		mustBeFine(t, c, "", Hooks{Ask: func(context.Context, string, mcpwire.Question) (mcpwire.InputResponse, error) {
			asked++
			time.Sleep(20 * time.Second)
			return mcpwire.InputResponse{Action: "accept"}, nil
		}})
		if !slices.Equal(polls, []int{0, 7000, 7200, 14200, 20000}) || asked != 1 {
			t.Errorf("it polled at %v, and asked %d times", polls, asked)
		}
	})
}

func TestForgottenSessionIsOpenedAgain(t *testing.T) {
	sessions, calls := 0, 0
	c := fake(func(w http.ResponseWriter, r *http.Request, method string, _ mcpwire.Params) string {
		switch id := r.Header.Get(sessionHeader); {
		case method == "initialize":
			sessions++
			w.Header().Set(sessionHeader, fmt.Sprint(sessions))
			return `{"protocolVersion":"2025-06-18"}`
		case id == "" || r.Header.Get(mcpwire.HeaderVersion) != "2025-06-18":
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
	}).client()
	if mustBeFine(t, c, "", Hooks{}); sessions != 2 || calls != 1 {
		t.Errorf("%d sessions and %d calls", sessions, calls)
	}
}

func TestBadAnswersAreClearErrorsAndNeverRetried(t *testing.T) {
	huge := strings.Repeat("x", mcpwire.MaxMessage+1)
	for _, c := range []struct {
		status     int
		kind, body string
		want       error
	}{
		{200, "text/html", "<html>", mcpwire.ErrJunk},
		{200, "application/json", huge, mcpwire.ErrTooLarge},
		{200, "text/event-stream", "data: " + huge + "\n\n", mcpwire.ErrTooLarge},
		{200, "text/event-stream", ": nothing\n\n", ErrUnreachable},
		{401, "", "", errDenied},
		{503, "", "", ErrUnreachable},
	} {
		calls := 0
		_, err := modern(func(w http.ResponseWriter, _ *http.Request, _ string, _ mcpwire.Params) string {
			calls++
			w.Header().Set("Content-Type", c.kind)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
			return ""
		}).client().Call(t.Context(), "t", nil, Hooks{})
		if !errors.Is(err, c.want) || calls != 1 || errors.Is(err, ErrUnreachable) != strings.Contains(err.Error(), "may have run") {
			t.Errorf("%d %s: %v, after %d calls", c.status, c.kind, err, calls)
		}
	}
}
