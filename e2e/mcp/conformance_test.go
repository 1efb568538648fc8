package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/hub/access"
	hubmcp "earshot/internal/hub/mcp"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/mcptasks"
)

func TestTasksConformance(t *testing.T) {
	t.Parallel()
	f := &fixtures{work: map[string]*fixture{}}
	server := hubmcp.NewServer(storetest.Open(t), "", map[string]hubmcp.Kind{"fixture": f})
	f.addTools(server)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server.ServeHTTP(w, r.WithContext(access.With(r.Context(), access.Principal{Name: "suite", Scopes: f.Scopes()})))
	}))
	t.Cleanup(listener.Close)
	// The suite skips its own scenario for notifications, whatever the server.
	const skipped = "status-notifications"
	for _, scenario := range []string{
		"lifecycle", "capability-negotiation", "wire-fields", "request-state-removal", "mrtr-input", "mrtr-composition",
		"request-headers", "dispatch-and-envelope", "required-task-error", skipped,
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			mustRun(t, node(t, nil, "conformance.js", "server", "--url", listener.URL, "--scenario", "tasks-"+scenario, "-o", dir))
			reports, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
			if len(reports) != 1 {
				t.Fatalf("the suite wrote the reports %q", reports)
			}
			var checks []struct{ ID, Status, ErrorMessage string }
			if data, _ := os.ReadFile(reports[0]); json.Unmarshal(data, &checks) != nil || len(checks) == 0 {
				t.Fatalf("the report is %s", data)
			}
			for _, check := range checks {
				if t.Log(check.Status, check.ID); check.Status != "SUCCESS" && (scenario != skipped || check.Status != "SKIPPED") {
					t.Error(check.ErrorMessage)
				}
			}
		})
	}
}

// fixtures is the work behind the tools that the suite calls.
type fixtures struct {
	mu   sync.Mutex
	work map[string]*fixture
}

type fixture struct {
	due       time.Time
	questions []string
	answered  sync.Map
	end       hubmcp.State
}

type fixtureArgs struct {
	Name     string  `json:"name,omitempty"`
	Label    string  `json:"label,omitempty"`
	Filename string  `json:"filename,omitempty"`
	Seconds  float64 `json:"seconds,omitempty"`
}

func question(field, kind string) mcptasks.InputRequest {
	schema := fmt.Sprintf(`{"type":"object","properties":{%q:{"type":%q}}}`, field, kind)
	return mcptasks.InputRequest{Method: mcptasks.Elicit, Params: mcptasks.Question{Message: field + "?", Schema: json.RawMessage(schema)}}
}

func completed(text string, isError bool) hubmcp.State {
	return hubmcp.State{Status: mcptasks.Completed, Result: hubmcp.Text(text, isError)}
}

func (f *fixtures) addTools(server *hubmcp.Server) {
	for _, name := range []string{
		"greet", "slow_compute", "failing_job", "protocol_error_job", "confirm_delete", "multi_input", "test_tool_with_task",
	} {
		spec := hubmcp.Spec{Name: name, Description: name, Scopes: f.Scopes()}
		hubmcp.AddTool(server, spec, func(_ context.Context, call *sdk.CallToolRequest, args fixtureArgs) (hubmcp.Outcome, error) {
			return f.run(name, call, args)
		})
	}
}

func (f *fixtures) run(tool string, call *sdk.CallToolRequest, args fixtureArgs) (hubmcp.Outcome, error) {
	work := &fixture{due: time.Now().Add(time.Duration(args.Seconds * float64(time.Second))), end: completed("done", false)}
	switch tool {
	case "greet":
		return hubmcp.Outcome{Result: hubmcp.Text("Hello, "+args.Name+"!", false)}, nil
	case "failing_job":
		if err := hubmcp.NeedTasks(call.Session); err != nil {
			return hubmcp.Outcome{}, err
		}
		work.end = completed("it failed", true)
	case "protocol_error_job":
		work.end = hubmcp.State{Status: mcptasks.Failed, Error: &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "it broke"}}
	case "confirm_delete":
		work.questions = []string{"confirm"}
	case "multi_input":
		work.questions = []string{"first", "second"}
	case "test_tool_with_task":
		answer, given := call.Params.InputResponses["user_name"].(*sdk.ElicitResult)
		if !given {
			ask := &sdk.ElicitParams{Message: "name?", RequestedSchema: question("name", "string").Params.Schema}
			return hubmcp.Outcome{Result: &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"user_name": ask}}}, nil
		}
		work.end = completed(fmt.Sprint("Hello, ", answer.Content["name"]), false)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	id := rand.Text()
	f.work[id] = work
	return hubmcp.Outcome{Result: hubmcp.Text("started", false), Began: &hubmcp.Work{Kind: "fixture", Subject: id, Cause: id}}, nil
}

func (f *fixtures) Scopes() []access.Scope { return []access.Scope{access.Jobs} }

func (f *fixtures) Look(_ context.Context, task hubmcp.Handle) (hubmcp.State, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work, open := f.work[task.Subject], map[string]mcptasks.InputRequest{}
	for _, key := range work.questions {
		if _, answered := work.answered.Load(key); !answered {
			open[key] = question("confirm", "boolean")
		}
	}
	switch {
	case len(open) > 0:
		return hubmcp.State{Status: mcptasks.InputRequired, Questions: open}, nil
	case time.Now().Before(work.due):
		return hubmcp.State{Status: mcptasks.Working}, nil
	}
	return work.end, nil
}

func (f *fixtures) Answer(_ context.Context, task hubmcp.Handle, key string, _ mcptasks.Answer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.work[task.Subject].answered.Store(key, true)
	return nil
}

func (f *fixtures) Cancel(_ context.Context, task hubmcp.Handle) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.work[task.Subject] = &fixture{end: hubmcp.State{Status: mcptasks.Cancelled}}
	return nil
}
