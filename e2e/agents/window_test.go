package agents

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// chance plays people and a model that do everything which could strain a window.
type chance struct {
	mu sync.Mutex
	*rand.Rand
	workerSteps, decisions int
}

func (c *chance) text() string {
	words := []string{"the retry ", "ErrConnReset ", "支払いが失敗しました ", "🙂", "\n# New\n", `{"a":[1,2]}`, "3f9a1c07e2 ", "\t\"\\", "\x1b[31m"}
	length := []int{1, 5, 40, 400, 6000}[c.IntN(5)]
	var text strings.Builder
	for word := words[c.IntN(len(words))]; length > 0; length-- {
		if text.WriteString(word); c.IntN(20) == 0 {
			word = words[c.IntN(len(words))]
		}
	}
	return "x" + text.String()
}

func (c *chance) recall(req modeltest.Request) model.ToolCall {
	shown := record.IDsIn(req.Text())
	return modeltest.Call("recall", rig.Args{"id": shown[c.IntN(len(shown))]})
}

func (c *chance) play(_ context.Context, req modeltest.Request) modeltest.Reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(req.Tools) == 0 {
		return modeltest.Reply{Text: "PROGRESS"}
	}
	if req.HasTool("route") {
		return c.route(req)
	}
	if c.workerSteps++; c.workerSteps%25 == 0 {
		return rig.Report(c.text())
	}
	var reply modeltest.Reply
	for range 1 + c.IntN(3)*c.IntN(3) {
		reply.Calls = append(reply.Calls, []model.ToolCall{
			c.recall(req),
			modeltest.Call("write_file", rig.Args{"path": "notes.txt", "content": c.text()}),
			modeltest.Call("read_file", rig.Args{"path": "notes.txt"}),
			modeltest.Call("no_such_tool", c.text()),
		}[c.IntN(4)])
	}
	return reply
}

func (c *chance) route(req modeltest.Request) modeltest.Reply {
	switch luck := c.IntN(8); {
	case c.decisions == 0:
	case luck == 0:
		return modeltest.Reply{}
	case luck < 3:
		return modeltest.Calls(c.recall(req), c.recall(req))
	}
	decisions := []rig.Args{}
	for _, id := range record.IDsIn(req.Text()) {
		if record.TriggerPrefix.Names(id) && len(decisions) < 60 {
			decision := rig.Args{"trigger": id, "action": "reply", "text": "Noted."}
			if c.decisions++; c.decisions%40 == 1 {
				decision["action"], decision["task"] = "start", record.Head(c.text(), 15000)
			}
			decisions = append(decisions, decision)
		}
	}
	return rig.Call("route", rig.Args{"decisions": decisions})
}

func TestEveryRequestKeepsTheWindowsPromises(t *testing.T) {
	t.Parallel()
	budgets := map[string]int{"small": 5000, "large": 9000}
	for seed, format := range modeltest.Formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			people := &chance{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
			w := rig.Start(t, rig.Options{
				Format: format, Script: (&chance{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}).play,
				Router: fmt.Sprint("context_tokens = ", budgets["small"]), Worker: fmt.Sprint("context_tokens = ", budgets["large"]),
			})
			for range 6 {
				for range 1 + people.IntN(12) {
					w.Send([]string{"chat", "chat", "billing", "deploys"}[people.IntN(4)], people.text())
				}
				rig.Eventually(t, "all work to end", func() bool {
					status := rig.Get[api.Status](w.API, "/status")
					return status.Waiting == 0 && len(status.Workers) == 0
				})
			}
			checkRequests(t, w, budgets)
		})
	}
}

// checkRequests leaves it to the provider's stand-in to find requests invalid.
func checkRequests(t *testing.T, w *rig.World, budgets map[string]int) {
	previous, resolved := map[string][]string{}, map[string]bool{}
	spills, extended := map[string]int{}, 0
	for _, req := range w.Model.Requests() {
		if len(req.Tools) == 0 {
			continue
		}
		if req.Tokens > budgets[req.Model] {
			t.Errorf("a request for %s has %d tokens", req.Model, req.Tokens)
		}
		agent, parts := ownID.FindString(req.Messages[0].Text), wireParts(t, req.Body)
		before := previous[agent]
		switch {
		case len(req.Messages) == 1 && before != nil:
			spills[req.Model]++
		case len(parts) < len(before) || !slices.Equal(parts[:len(before)], before):
			t.Errorf("a request for %s does not extend the one before it", req.Model)
		default:
			extended++
		}
		previous[agent] = parts
		for _, id := range record.IDsIn(req.LastText()) {
			if !resolved[id] {
				resolved[id] = true
				w.Expect(http.StatusOK, http.MethodGet, "/recall/"+id, nil)
			}
		}
	}
	t.Logf("%d requests extended the last, the spills were %v, and %d pointers resolved", extended, spills, len(resolved))
	if extended == 0 || spills["small"] == 0 || spills["large"] == 0 {
		t.Error("the run did not strain both windows")
	}
}

var (
	ownID       = regexp.MustCompile(`(?m)^You are wkr_\w+`)
	cacheMarker = regexp.MustCompile(`,?"cache_control":\{[^}]*\},?`)
)

// wireParts returns the bytes that a provider's cache compares, in its order.
func wireParts(t *testing.T, body []byte) []string {
	var fields struct {
		Tools, System, Instructions json.RawMessage
		Messages, Input             []json.RawMessage
	}
	if err := json.Unmarshal(body, &fields); err != nil {
		t.Fatal(err)
	}
	var parts []string
	for _, part := range slices.Concat([]json.RawMessage{fields.Tools, fields.System, fields.Instructions}, fields.Messages, fields.Input) {
		parts = append(parts, cacheMarker.ReplaceAllString(string(part), ""))
	}
	return parts
}

func TestAFiveHundredStepTaskLosesNothing(t *testing.T) {
	t.Parallel()
	const steps = 500
	made := 0
	w := rig.Start(t, rig.Options{Worker: "context_tokens = 7000", Script: rig.Roles(rig.StartAll, func(context.Context, modeltest.Request) modeltest.Reply {
		if made++; made > steps {
			return rig.Report("Finished.")
		}
		return rig.Call("read_file", rig.Args{"path": "README.md", "limit": made})
	})})
	w.Send("chat", "work")
	w.AwaitWorker(0, record.WorkerDone)

	// Walk back from the last window, as the Worker itself could.
	requests := w.Model.Requests()
	step, seen := rig.LastID(requests[len(requests)-1].Messages[0].Text, "stp_"), 0
	for text := ""; !strings.Contains(text, `"limit":1,`); seen++ {
		recalled := rig.Get[struct {
			Text  string
			Links []record.Link
		}](w.API, "/recall/"+step)
		text = recalled.Text
		if i := slices.IndexFunc(recalled.Links, func(l record.Link) bool { return l.Relation == "previous" }); i >= 0 {
			step = recalled.Links[i].ID
		} else if !strings.Contains(text, `"limit":1,`) {
			t.Fatalf("the chain ends after %d steps, at %+v", seen, recalled)
		}
	}
	if seen < steps*9/10 {
		t.Errorf("only %d steps lay behind the window", seen)
	}
}
