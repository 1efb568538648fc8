package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/mcptasks"
	"earshot/internal/redact"
)

// A caller makes each request to a new Server, as if to another hub.
type caller struct {
	t   *testing.T
	db  *store.DB
	who access.Principal
}

type reply struct {
	status int
	Error  jsonrpc.Error
	Result struct {
		mcptasks.Task[json.RawMessage]
		IsError bool
		Tools   []sdk.Tool
	}
	body string
}

func as(t *testing.T, db *store.DB, name string, scopes ...access.Scope) caller {
	return caller{t, db, access.Principal{Name: name, Scopes: scopes}}
}

func (c caller) post(body string, header http.Header) reply {
	cfg, _ := config.Parse("", nil)
	live := config.NewLive(cfg)
	server := New(Options{DB: c.db, Intake: &intake.Intake{DB: c.db, Config: live, People: access.NewDirectory(live), Secrets: new(redact.Set)}})
	return c.postTo(server, body, header)
}

func (c caller) postTo(server *Server, body string, header http.Header) (r reply) {
	req := httptest.NewRequestWithContext(access.With(c.t.Context(), c.who), http.MethodPost, "/mcp", strings.NewReader(body))
	req.Header = header
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, req)
	r.status, r.body = answer.Code, answer.Body.String()
	_ = json.Unmarshal(answer.Body.Bytes(), &r)
	return r
}

type params struct {
	sdk.Meta      `json:"_meta"`
	Name          string                 `json:"name,omitempty"`
	Arguments     json.RawMessage        `json:"arguments,omitempty"`
	TaskID        string                 `json:"taskId,omitempty"`
	Notifications *mcptasks.Subscription `json:"notifications,omitempty"`
}

func framed(method string, p params) (string, http.Header) {
	var capabilities sdk.ClientCapabilities
	capabilities.AddExtension(mcptasks.Extension, nil)
	p.Meta = sdk.Meta{sdk.MetaKeyProtocolVersion: mcptasks.Revision, sdk.MetaKeyClientCapabilities: capabilities}
	body, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 7, "method": method, "params": p})
	return string(body), http.Header{versionHeader: {mcptasks.Revision}, "Mcp-Method": {method}, "Mcp-Name": {cmp.Or(p.Name, p.TaskID)}}
}

const versionHeader = "Mcp-Protocol-Version"

func (c caller) do(method string, p params) reply { return c.post(framed(method, p)) }

func (c caller) call(tool, arguments string) reply {
	return c.do("tools/call", params{Name: tool, Arguments: json.RawMessage(arguments)})
}

func TestTasksAreStoredAndBelongToTheirToken(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		mine, theirs := as(t, db, "ci", access.Jobs, access.Send), as(t, db, "other", access.Own)
		for tool, arguments := range map[string]string{"start_job": `{"command":"true",`, "start_worker": `{"task":"true",`} {
			arguments += `"idempotency_key":"k"}`
			created := mine.call(tool, arguments)
			task := params{TaskID: created.Result.ID}
			if again := mine.call(tool, arguments); task.TaskID == "" || again.Result.ID != task.TaskID {
				t.Fatalf("%s gave %s and then %s", tool, created.body, again.body)
			}
			if other := mine.call(tool, strings.Replace(arguments, "true", "false", 1)); !other.Result.IsError {
				t.Errorf("another request under the same key gave %s", other.body)
			}
			for _, stranger := range []caller{theirs, as(t, db, "ci", access.Read)} {
				if got := stranger.do("tasks/cancel", task); got.Error.Code != jsonrpc.CodeInvalidParams {
					t.Errorf("%v got %s", stranger.who, got.body)
				}
			}
			listen := params{Notifications: &mcptasks.Subscription{TaskIDs: []string{task.TaskID}}}
			if got := theirs.do("subscriptions/listen", listen); strings.Contains(got.body, task.TaskID) {
				t.Errorf("another token heard %s", got.body)
			}
			before := mine.do("tasks/get", task).Result.Status
			mine.do("tasks/cancel", task)
			events := strings.Split(strings.TrimSpace(mine.do("subscriptions/listen", listen).body), "\n\n")
			if before != mcptasks.Working || len(events) != 3 || !strings.Contains(events[0], "acknowledged") ||
				!strings.Contains(events[1], `"status":"cancelled"`) || !strings.Contains(events[1], `subscriptionId":7`) {
				t.Errorf("it was %s, and then the events were %q", before, events)
			}
		}
	})
}

func TestTokenSeesAndCallsOnlyWhatItsScopesAllow(t *testing.T) {
	reader := as(t, storetest.Open(t), "reader", access.Read)
	var names []string
	for _, tool := range reader.do("tools/list", params{}).Result.Tools {
		names = append(names, tool.Name)
	}
	if !slices.Equal(names, []string{"get_job_status", "get_job_result", "get_worker_status", "recall", "search", "list"}) {
		t.Errorf("it sees %q", names)
	}
	for _, tool := range []string{"start_job", "stop_job", "start_worker", "message_worker", "stop_worker"} {
		if got := reader.call(tool, `{}`); !got.Result.IsError || !strings.Contains(got.body, "lacks the scope") {
			t.Errorf("%s gave %s", tool, got.body)
		}
	}
}

func TestBadArgumentsAreExplainedToTheModel(t *testing.T) {
	owner := as(t, storetest.Open(t), "owner", access.Own)
	for _, c := range [][3]string{
		{"start_job", `null`, "command"},
		{"start_job", `[1]`, "JSON object"},
		{"start_job", `{"command":5}`, "expected string"},
		{"start_job", `{"command":"true","timeuot":"1s"}`, "timeuot"},
		{"start_job", `{"command":"true","timeout":"soon"}`, "90s"},
		{"get_job_status", `{"job_id":"job_\u0000"}`, "nothing has the ID"},
		{"get_job_status", `{"job_id":"x","wait_seconds":600}`, "50"},
		{"start_worker", `{"task":" "}`, "the task must"},
		{"start_worker", `{"task":"x","profile":"deep"}`, "no profile"},
		{"recall", `{"id":""}`, "length"},
	} {
		if got := owner.call(c[0], c[1]); !got.Result.IsError || !strings.Contains(got.body, c[2]) {
			t.Errorf("%s %s gave %s", c[0], c[1], got.body)
		}
	}
}

func TestAFaultInAToolIsAnErrorThatShowsNothing(t *testing.T) {
	server := NewServer(nil, "", nil)
	AddTool(server, Spec{Name: "t", Scopes: needs(access.Read)}, func(context.Context, *sdk.CallToolRequest, Keyed) (Outcome, error) {
		panic("private")
	})
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}`
	got := as(t, nil, "reader", access.Read).postTo(server, call, http.Header{})
	if got.Error.Code != jsonrpc.CodeInternalError || strings.Contains(got.body, "private") {
		t.Errorf("got %s", got.body)
	}
}

func TestBadRequestsGetTheirStatusAndCode(t *testing.T) {
	owner := as(t, storetest.Open(t), "owner", access.Own)
	good, headers := framed("tools/list", params{})
	for name, c := range map[string]struct {
		body, header, value string
		status              int
		code                int64
	}{
		"a local page":     {good, "Origin", "http://localhost:6274", 200, 0},
		"another site":     {good, "Origin", "http://localhost.example", 403, -32600},
		"an opaque origin": {good, "Origin", "null", 403, -32600},
		"no method header": {good, "Mcp-Method", "", 400, -32020},
		"a wrapped header": {good, "Mcp-Method", "=?base64?dG9vbHMvbGlzdA==?=", 200, 0},
		"a later revision": {strings.Replace(good, "2026-07-28", "2030-01-01", 1), versionHeader, "2030-01-01", 400, -32022},
		"no _meta":         {`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "X", "", 400, -32602},
		"unknown method":   {strings.Replace(good, "tools/", "prompts/", 1), "Mcp-Method", "prompts/list", 404, -32601},
		"unknown, earlier": {`{"jsonrpc":"2.0","id":1,"method":"tasks/get"}`, versionHeader, "2025-06-18", 200, -32601},
		"a batch":          {"[" + good + "]", "X", "", 400, -32600},
		"deep nesting":     {strings.Repeat("[", 50_000), "X", "", 400, -32700},
		"too large":        {good + strings.Repeat(" ", MaxRequest), "X", "", 413, -32600},
	} {
		header := headers.Clone()
		header.Set(c.header, c.value)
		if got := owner.post(c.body, header); got.status != c.status || got.Error.Code != c.code {
			t.Errorf("%s: status %d, %.200s", name, got.status, got.body)
		}
	}
}
