package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
)

type chunk struct {
	Choices []struct {
		Delta        delta
		FinishReason string `json:"finish_reason"`
		// NativeReason is that of the provider behind OpenRouter.
		NativeReason string `json:"native_finish_reason"`
		// Kimi has put the usage here, and Groq under a name of its own.
		Usage wire.Counts
		Error *wire.Failure
	}
	Groq  struct{ Usage wire.Counts } `json:"x_groq"`
	Usage wire.Counts
	Error *wire.Failure
}

type delta struct {
	Content content
	Refusal string
	// Servers differ in what they call reasoning, and each wants its own back.
	Reasoning        string
	ReasoningContent string        `json:"reasoning_content"`
	ReasoningDetails []wire.Object `json:"reasoning_details"`
	ExtraContent     wire.Object   `json:"extra_content"`
	ToolCalls        []wire.Object `json:"tool_calls"`
}

// A draft is a call that is being streamed.
type draft struct {
	index, id, name string
	arguments       strings.Builder
	extra           wire.Object
}

type assembler struct {
	client *Client
	req    model.Request

	text, refusal strings.Builder
	reasoning     reasoning
	drafts        []*draft
	usage         model.Usage

	reason, nativeReason string
	// closed says that nothing has been added since [DONE] or a count of the tokens.
	closed  bool
	working bool
}

// Ended goes by the finish reason. Some servers give none, and gateways add
// [DONE] to a stream that broke, so that counts only after something that looks whole.
func (a *assembler) Ended() bool {
	if a.reason != "" || !a.closed {
		return a.reason != ""
	}
	broken := func(d *draft) bool { return d.arguments.Len() > 0 && !json.Valid([]byte(d.arguments.String())) }
	return a.text.Len()+a.refusal.Len()+len(a.drafts) > 0 && !slices.ContainsFunc(a.drafts, broken)
}

// Working holds from reasoning or a call up to the next text. Before those, the request may be in a queue.
func (a *assembler) Working() bool { return a.working && a.reason == "" }

func (a *assembler) Usage() model.Usage { return a.usage }

func (a *assembler) Add(data []byte) (grew int, err error) {
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		a.closed = true
		return 0, wire.ErrLast
	}
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return 0, err
	}
	for _, choice := range c.Choices {
		c.Usage, c.Error = cmp.Or(c.Usage, choice.Usage), cmp.Or(c.Error, choice.Error)
		a.reason, a.nativeReason = cmp.Or(choice.FinishReason, a.reason), cmp.Or(choice.NativeReason, a.nativeReason)
		grew += a.extend(choice.Delta)
	}
	counted := cmp.Or(c.Usage, c.Groq.Usage).Usage()
	a.usage, a.closed = cmp.Or(counted, a.usage), grew == 0 && (a.closed || counted.Output > 0)
	if c.Error != nil {
		return grew, c.Error
	}
	return grew, nil
}

func (a *assembler) extend(d delta) (grew int) {
	grew = a.reasoning.extend(d)
	for _, part := range d.ToolCalls {
		grew += a.extendCall(part)
	}
	a.working = (a.working || grew > 0) && d.Content.text == ""
	a.text.WriteString(d.Content.text)
	a.refusal.WriteString(d.Refusal + d.Content.refusal)
	a.req.ShowText(d.Content.text)
	return grew + len(d.Content.text) + len(d.Refusal) + len(d.Content.refusal)
}

func (a *assembler) extendCall(part wire.Object) (grew int) {
	var function wire.Object
	// A part may hold nothing but a signature.
	_ = json.Unmarshal(part["function"], &function)
	index, id, name := strings.TrimPrefix(string(part["index"]), "null"), part.Text("id"), function.Text("name")
	d := a.draftOf(index, id, name)
	if d == nil {
		d = &draft{index: index, extra: wire.Object{}}
		a.drafts = append(a.drafts, d)
		grew = wire.PartCost + len(index) + len(id) + len(name)
	}
	d.id, d.name = cmp.Or(d.id, id), cmp.Or(d.name, name)
	arguments := function.Text("arguments")
	if bytes.HasPrefix(function["arguments"], []byte("{")) {
		// Some servers send the object itself.
		arguments = string(function["arguments"])
	}
	d.arguments.WriteString(arguments)
	a.req.ShowArguments(arguments)
	for field, value := range part {
		if !slices.Contains([]string{"index", "id", "type", "function"}, field) && string(value) != "null" {
			d.extra[field] = value
			grew += len(field) + len(value)
		}
	}
	return grew + len(arguments)
}

// draftOf finds the call that a part continues. Servers leave out the index,
// the ID or both, or give every call the same one.
func (a *assembler) draftOf(index, id, name string) *draft {
	for _, d := range slices.Backward(a.drafts) {
		switch {
		case index != "" && d.index != index:
		case index == "" && name != "" && d.name != "":
			return nil
		case id != "" && d.id != "" && id != d.id:
		default:
			return d
		}
	}
	return nil
}

func (a *assembler) Answer() (model.Answer, error) {
	switch {
	// Gemini adds its own reason to the name.
	case strings.HasPrefix(a.reason, "content_filter"), a.reason == "refusal", a.nativeReason == "refusal", a.refusal.Len() > 0:
		return model.Answer{}, wire.Refusal(cmp.Or(a.refusal.String(), a.nativeReason, a.reason))
	case strings.Contains(a.reason+a.nativeReason, "MALFORMED_FUNCTION_CALL"):
		return model.Answer{}, wire.Fail(model.Rejected, "the provider could not read the model's tool call")
	case a.reason == "model_length", a.reason == "model_context_window_exceeded":
		return model.Answer{}, wire.Fail(model.Overflow, "the answer ran into the end of the context window")
	case slices.Contains([]string{"insufficient_system_resource", "error", "network_error", "abort"}, a.reason):
		return model.Answer{}, wire.Fail(model.Outage, "the provider stopped early (%s)", a.reason)
	}
	turn := model.Message{Text: a.text.String()}
	ids := wire.UsedIDs(a.req.Messages)
	var extras []wire.Object
	for _, d := range a.drafts {
		if d.name != "" || d.id != "" || d.arguments.Len() > 0 {
			turn.Calls, extras = append(turn.Calls, ids.NewCall(d.id, d.name, d.arguments.String())), append(extras, d.extra)
		}
	}
	kept := a.client.assistant(turn, extras)
	a.reasoning.addTo(kept, turn.Text)
	limit := a.client.MaxOutputTokens
	cut := a.reason == "length" || a.reason == "" && limit > 0 && a.usage.Output >= limit
	return model.Answer{Message: wire.Keep(turn, Format, kept), Cut: cut}, nil
}
