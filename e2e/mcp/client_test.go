package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/mcptasks"
	"earshot/internal/record"
	"earshot/internal/runner/mcpclient"
)

type hooks = mcpclient.Hooks

func toJSON(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

func open(t *testing.T, options mcpclient.Options) *mcpclient.Client {
	c := mcpclient.New(options)
	t.Cleanup(c.Close)
	return c
}

func overHTTP(t *testing.T, w *rig.World) *mcpclient.Client {
	header := http.Header{"Authorization": {"Bearer " + w.Token}}
	return open(t, mcpclient.Options{URL: w.URL + "/mcp", Header: header, Transport: &http.Transport{}})
}

func overStdio(t *testing.T, w *rig.World) *mcpclient.Client {
	return open(t, mcpclient.Options{Command: func(context.Context) (*exec.Cmd, error) { return w.Command("mcp"), nil }})
}

func expect(t *testing.T, c *mcpclient.Client, tool string, args rig.Args, h hooks, phrase string) string {
	t.Helper()
	result, err := c.Call(t.Context(), tool, toJSON(args), h)
	text, _ := result.Split()
	if err != nil || !strings.Contains(text, phrase) {
		t.Fatalf("%s gave %q, %v; want %q in it", tool, text, err, phrase)
	}
	return text
}

func answering(content map[string]any, asked chan<- string) hooks {
	return hooks{Ask: func(_ context.Context, _ string, q mcptasks.Question) (mcptasks.Answer, error) {
		asked <- q.Message
		return mcptasks.Answer{Action: "accept", Content: content}, nil
	}}
}

func TestClientUsesTheEverythingServer(t *testing.T) {
	t.Parallel()
	cmd := node(t, nil, "node_modules/@modelcontextprotocol/server-everything/dist/index.js", "stdio")
	c := open(t, mcpclient.Options{Command: func(context.Context) (*exec.Cmd, error) { return cmd, nil }})
	tools, err := c.Tools(t.Context())
	if !slices.ContainsFunc(tools, func(tool mcpclient.Tool) bool { return tool.Name == "echo" }) {
		t.Fatalf("the tools are %v, %v", tools, err)
	}
	expect(t, c, "get-sum", rig.Args{"a": 40, "b": 2}, hooks{}, "42")
	expect(t, c, "get-tiny-image", rig.Args{}, hooks{}, "[attached: file-1.png]")
	expect(t, c, "trigger-elicitation-request", rig.Args{}, answering(rig.Args{"name": "Ada"}, make(chan string, 1)), "Ada")

	var line, task atomic.Value
	watch := hooks{Progress: func(l string) { line.Store(l) }}
	keep := hooks{Task: func(id string) error { task.Store(id); return nil }}
	expect(t, c, "trigger-long-running-operation", rig.Args{"duration": 0.1, "steps": 2}, watch, "completed")
	expect(t, c, "simulate-research-query", rig.Args{"topic": "owls"}, keep, "owls")
	if line.Load() != "2 of 2" || task.Load() == nil {
		t.Errorf("the last progress was %v, and the task %v", line.Load(), task.Load())
	}
}

func TestTaskOutlivesItsHubAndItsFollower(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	ctx, leave := context.WithCancel(t.Context())
	var task string
	job := rig.Args{"command": "echo begun; until [ -e go ]; do sleep 0.05; done; echo finished"}
	_, err := overHTTP(t, w).Call(ctx, "start_job", toJSON(job), hooks{
		Task: func(id string) error { task = id; return nil },
		Progress: func(line string) {
			if strings.Contains(line, "begun") {
				leave()
			}
		},
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	bridge := overStdio(t, w)
	expect(t, bridge, "search", rig.Args{"query": "anything"}, hooks{}, "items")
	w.Restart()
	result, err := bridge.Resume(t.Context(), task, hooks{
		Progress: func(string) { rig.WriteFiles(t, w.Workspace, map[string]string{"go": ""}) },
	})
	if text, _ := result.Split(); err != nil || !strings.Contains(text, `"output":"begun\nfinished\n"`) {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestCancellingATaskStopsItsJob(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	c := overHTTP(t, w)
	_, err := c.Call(t.Context(), "start_job", toJSON(rig.Args{"command": "sleep 600"}), hooks{
		Task: func(id string) error { return c.Cancel(t.Context(), id) },
	})
	if job := rig.List[record.Job](w.API, "/jobs")[0]; !errors.Is(err, mcpclient.ErrCancelled) || job.Reason != record.ReasonCancelled {
		t.Errorf("got %v, and the job is %+v", err, job)
	}
}

func TestWorkerAsksItsQuestionThroughTheTask(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("report", rig.Args{"status": "blocked", "text": "Which colour?"}),
		rig.Report("Painted the shed."), rig.Report("Painted the door."),
	))})
	c, asked := overHTTP(t, w), make(chan string, 2)
	task := rig.Args{"task": "Paint the shed.", "idempotency_key": "shed"}
	report := expect(t, c, "start_worker", task, answering(rig.Args{"answer": "ultramarine"}, asked), "Painted the shed.")
	if question := <-asked; !strings.HasPrefix(question, "Which colour?") || len(asked) > 0 {
		t.Errorf("it asked %q, and %d more", question, len(asked))
	}
	expect(t, c, "message_worker", rig.Args{"worker_id": rig.LastID(report, "wkr_"), "text": "The door too."}, hooks{}, "Painted the door.")
	// The first task keeps its own ending, and a repeat starts nothing.
	expect(t, c, "start_worker", task, hooks{}, "Painted the shed.")
	requests := w.Model.Requests()
	if len(requests) != 3 || !strings.Contains(requests[1].LastText(), "ultramarine") {
		t.Errorf("the model got %d requests, and not the answer in the second", len(requests))
	}
	rig.Eventually(t, "search to find the report", func() bool {
		return strings.Contains(expect(t, c, "search", rig.Args{"query": "door"}, hooks{}, "items"), "Painted")
	})
	expect(t, c, "recall", rig.Args{"id": "../status"}, hooks{}, "nothing has the ID")
}

func TestBridgeSaysThatNoHubRuns(t *testing.T) {
	t.Parallel()
	if _, err := overStdio(t, rig.New(t, rig.Options{})).Tools(t.Context()); err == nil || !strings.Contains(err.Error(), "earshot up") {
		t.Error(err)
	}
}
