package bench

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
)

// A provider is the simulated model, behind Chat Completions. Unlike the strict
// stand-in of the tests it checks nothing, and so leaves the processor to Earshot.
type provider struct {
	*biller
	url string
	// clock is nil for a model that answers at once.
	clock  *clock
	script modeltest.Script
	// arrived, if set, is called first thing with each request.
	arrived func()

	parsed   sync.Map // a message's hash to its parsedMessage
	inFlight atomic.Int32
	serial   atomic.Int64
	// preamble is a Worker's tools and system prompt.
	preamble atomic.Pointer[[]part]
}

type parsedMessage struct {
	part
	role, content string
}

func newProvider(tb testing.TB, c *clock, script modeltest.Script) *provider {
	p := &provider{biller: newBiller(), clock: c, script: script}
	server := httptest.NewServer(p)
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	p.url = server.URL
	return p
}

// world returns an Earshot, not yet started, that calls the provider.
func (p *provider) world(tb testing.TB, o rig.Options) *rig.World {
	o.Top += fmt.Sprintf("\n[providers.sim]\nformat = \"openai\"\nbase_url = %q\n", p.url)
	o.Router += "\nmodel = \"sim/" + routerModel + "\""
	o.Worker += "\nmodel = \"sim/" + workerModel + "\""
	o.Config += "\n[limits]\ntokens_per_day = 1_000_000_000_000\ntokens_total = 1_000_000_000_000\n"
	return rig.New(tb, o)
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.arrived != nil {
		p.arrived()
	}
	p.inFlight.Add(1)
	defer p.inFlight.Add(-1)
	var body struct {
		Model    string
		Tools    json.RawMessage
		Messages []json.RawMessage
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	prompt, req := []part{p.parse(body.Tools).part}, modeltest.Request{Model: body.Model}
	for _, raw := range body.Messages {
		m := p.parse(raw)
		if prompt = append(prompt, m.part); m.role != "system" {
			req.Messages = addTurn(req.Messages, m)
		}
	}
	if body.Model == workerModel && len(body.Tools) > 0 {
		p.preamble.CompareAndSwap(nil, new(prompt[:2]))
	}
	reply := p.script(r.Context(), req)
	if p.clock == nil {
		used, _ := p.bill(body.Model, 0, prompt, replyPart(reply).tokens)
		p.stream(w, reply, used)
		return
	}
	began := p.clock.now()
	used, latency := p.bill(body.Model, began, prompt, replyPart(reply).tokens)
	p.clock.sleep(r.Context(), began+latency-p.clock.now())
	p.stream(w, reply, used)
}

func addTurn(turns []model.Message, m parsedMessage) []model.Message {
	if m.role == "assistant" {
		return append(turns, model.Message{Role: model.Assistant})
	}
	if len(turns) == 0 || turns[len(turns)-1].Role != model.User {
		turns = append(turns, model.Message{Role: model.User})
	}
	if last := &turns[len(turns)-1]; m.role == "tool" {
		last.Results = append(last.Results, model.ToolResult{Text: m.content})
	} else {
		last.Text += m.content
	}
	return turns
}

// parse reads and counts each message once, however often it is sent.
func (p *provider) parse(raw json.RawMessage) parsedMessage {
	hash := sha256.Sum256(raw)
	if known, ok := p.parsed.Load(hash); ok {
		return known.(parsedMessage)
	}
	var m struct {
		Role, Content string
		Calls         []struct {
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	text := string(raw)
	if json.Unmarshal(raw, &m) == nil {
		text = m.Content
		for _, call := range m.Calls {
			text += call.Function.Name + call.Function.Arguments
		}
	}
	parsed := parsedMessage{part{hash, countTokens(text) + messageFrame}, m.Role, m.Content}
	p.parsed.Store(hash, parsed)
	return parsed
}

func replyPart(reply modeltest.Reply) part {
	text := reply.Text
	for _, call := range reply.Calls {
		text += call.Name + call.Arguments
	}
	return partOf(text)
}

func (p *provider) stream(w http.ResponseWriter, reply modeltest.Reply, used model.Usage) {
	var calls []rig.Args
	for i, call := range reply.Calls {
		calls = append(calls, rig.Args{
			"index": i, "id": fmt.Sprint("call_", p.serial.Add(1)), "type": "function",
			"function": rig.Args{"name": call.Name, "arguments": call.Arguments},
		})
	}
	chunk, _ := json.Marshal(rig.Args{
		"choices": []rig.Args{{"delta": rig.Args{"content": reply.Text, "tool_calls": calls}, "finish_reason": "stop"}},
		"usage": rig.Args{
			"prompt_tokens": used.Prompt, "completion_tokens": used.Output, "prompt_tokens_details": rig.Args{"cached_tokens": used.CacheRead},
		},
	})
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", chunk)
}

// answering is a Router that replies to everything.
var answering = rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
	return rig.Args{"action": "reply", "text": "That is in the release notes, under the heading for last week."}
})
