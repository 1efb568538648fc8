package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/model"
	"earshot/internal/sleep"
)

// ModelName is what the scripted model is called wherever a model is named.
const ModelName = "demo/scripted"

// A Model stands in for every provider. It keeps no state: each answer follows
// from what the request shows, so the tour stalls or fails if Earshot does.
type Model struct {
	// Thinking is how long each of a Worker's answers takes.
	Thinking time.Duration
}

// Router names the Router's model.
func (Model) Router(context.Context) (string, error) { return ModelName, nil }

// Worker names the Workers' model.
func (Model) Worker(context.Context, string) (string, error) { return ModelName, nil }

// Open returns the model, which costs nothing.
func (m Model) Open(context.Context, string) (*model.Model, error) {
	return &model.Model{Client: m, Name: ModelName, Format: "demo", Price: &model.Price{}}, nil
}

// Complete implements [model.Client].
func (m Model) Complete(ctx context.Context, req model.Request) (model.Answer, error) {
	seen := view{req.Messages}
	if slices.ContainsFunc(req.Tools, func(tool model.Tool) bool { return tool.Name == "route" }) {
		return model.Answer{Message: route(seen)}, nil
	}
	if !sleep.For(ctx, m.Thinking) {
		return model.Answer{}, ctx.Err()
	}
	return model.Answer{Message: work(seen)}, nil
}

// A view is a conversation as the model is shown it.
type view struct{ messages []model.Message }

// latest is what has come since the model last spoke.
func (v view) latest() string { return textOf(v.messages[len(v.messages)-1]) }

// all is everything that the model has been told.
func (v view) all() (text string) {
	for _, m := range v.messages {
		if m.Role == model.User {
			text += textOf(m) + "\n"
		}
	}
	return text
}

func textOf(m model.Message) (text string) {
	for _, result := range m.Results {
		text += result.Text + "\n"
	}
	return text + m.Text
}

// last returns the groups of a pattern's last match, or nil.
func last(pattern, text string) []string {
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
	if matches == nil {
		return nil
	}
	return matches[len(matches)-1][1:]
}

type args = map[string]any

func call(tool string, arguments args) model.ToolCall {
	encoded, _ := json.Marshal(arguments) // Strings and lists of them always encode.
	return model.ToolCall{ID: "call_" + rand.Text(), Name: tool, Arguments: string(encoded)}
}

func calls(all ...model.ToolCall) model.Message {
	return model.Message{Role: model.Assistant, Calls: all}
}

func words(text string) model.Message { return model.Message{Role: model.Assistant, Text: text} }

func route(v view) model.Message {
	var decisions []args
	for _, news := range regexp.MustCompile(`(?m)^(trg_\w+) message from .*\n(?:.*\n)??> (.*)`).FindAllStringSubmatch(v.latest(), -1) {
		decision := decide(v, strings.ToLower(news[2]))
		decision["trigger"] = news[1]
		decisions = append(decisions, decision)
	}
	if decisions == nil {
		return words("")
	}
	return calls(call("route", args{"decisions": decisions}))
}

func decide(v view, said string) args {
	worker := last(`started (wkr_\w+)`, v.all())
	switch {
	case strings.Contains(said, "skip the e2e") && worker != nil:
		return args{"action": "attach", "worker": worker[0], "text": "Passed on to " + worker[0] + "."}
	case strings.Contains(said, "fix") && worker == nil:
		return args{"action": "start", "task": "Fix the failing tests", "text": "On it. A Worker is running the tests, and will report here."}
	case strings.Contains(said, "409"):
		return args{"action": "reply", "text": "409 Conflict: the request clashes with the resource's present state, " +
			"such as an edit to an outdated version."}
	}
	return args{"action": "reply", "text": "The demo's model is scripted, and knows only its own story. `earshot up` uses a real one."}
}

const (
	allTests  = "sh test.sh"
	unitTests = "sh test.sh --skip-e2e"
	mistake   = "$1 * $2 / 100"
	mended    = "$1 * (100 - $2) / 100"
)

func work(v view) model.Message {
	run := func(command string) model.ToolCall { return call("shell", args{"command": command}) }
	for _, result := range v.messages[len(v.messages)-1].Results {
		if result.IsError {
			return calls(call("report", args{"status": "failed", "text": "A tool failed: " + result.Text}))
		}
	}
	latest := v.latest()
	running := last(`"job_id":"(job_\w+)","status":"(?:queued|running)"`, v.all())
	passed := last(`"job_id":"(job_\w+)","status":"done"`, latest)
	blamed := last(`# (\S+): got`, latest)
	switch {
	case len(v.messages) == 1 && strings.Contains(latest, "Fix the failing tests"):
		return calls(run(allTests))
	case strings.Contains(latest, "> skip the e2e") && running != nil:
		return calls(call("stop_job", args{"job_id": running[0]}), run(unitTests))
	case blamed != nil:
		return calls(call("read_file", args{"path": blamed[0]}))
	case strings.Contains(latest, mistake) && !v.answers("edit_file"):
		return calls(call("edit_file", args{"path": last(`# (\S+): got`, v.all())[0], "old_text": mistake, "new_text": mended}), run(unitTests))
	case passed != nil:
		return calls(call("report", args{"status": "done", "cites": []string{passed[0]}, "text": "The unit tests pass now. " +
			"`discounted` in `cart.sh` gave the discount instead of the price after it. The e2e tests were skipped, as you asked."}))
	}
	return calls(call("wait", args{}))
}

// answers reports whether the latest message holds the result of this tool.
func (v view) answers(tool string) bool {
	called := func(c model.ToolCall) bool { return c.Name == tool }
	return len(v.messages) > 1 && slices.ContainsFunc(v.messages[len(v.messages)-2].Calls, called)
}
