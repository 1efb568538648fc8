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
		// Kimi has put the usage here.
		Usage *counts
		Error *wire.Failure
	}
	Usage *counts
	Error *wire.Failure
}

type delta struct {
	Content, Refusal string
	// Servers differ in what they call reasoning, and each wants its own back.
	Reasoning        string
	ReasoningContent string            `json:"reasoning_content"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details"`
	ExtraContent     wire.Object       `json:"extra_content"`
	ToolCalls        []wire.Object     `json:"tool_calls"`
}

type counts struct {
	Prompt   int `json:"prompt_tokens"`
	Output   int `json:"completion_tokens"`
	CacheHit int `json:"prompt_cache_hit_tokens"`
	Cached   int `json:"cached_tokens"`
	Details  struct {
		Cached     int `json:"cached_tokens"`
		CacheWrite int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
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

	text, refusal, reasoning, reasoningContent strings.Builder

	details []json.RawMessage
	extra   wire.Object
	drafts  []*draft
	counts  counts
	reason  string
}

// Ended goes by the finish reason: gateways leave out [DONE], or add it to a
// stream that broke.
func (a *assembler) Ended() bool { return a.reason != "" }

func (a *assembler) Usage() model.Usage {
	c := a.counts
	cached := cmp.Or(c.Cached, c.CacheHit, c.Details.Cached)
	return model.Usage{Prompt: c.Prompt, Output: c.Output, CacheRead: cached, CacheWrite: c.Details.CacheWrite}
}

func (a *assembler) Add(data []byte) (grew int, err error) {
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		return 0, wire.ErrLast
	}
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return 0, err
	}
	for _, choice := range c.Choices {
		c.Usage, c.Error = cmp.Or(c.Usage, choice.Usage), cmp.Or(c.Error, choice.Error)
		a.reason = cmp.Or(choice.FinishReason, a.reason)
		grew += a.extend(choice.Delta)
	}
	if c.Usage != nil {
		a.counts = *c.Usage
	}
	if c.Error != nil {
		return 0, c.Error
	}
	return grew, nil
}

func (a *assembler) extend(d delta) (grew int) {
	a.text.WriteString(d.Content)
	a.refusal.WriteString(d.Refusal)
	a.reasoning.WriteString(d.Reasoning)
	a.reasoningContent.WriteString(d.ReasoningContent)
	grew = len(d.Content) + len(d.Refusal) + len(d.Reasoning) + len(d.ReasoningContent)
	a.req.ShowText(d.Content)
	for _, detail := range d.ReasoningDetails {
		a.details = append(a.details, detail)
		grew += len(detail)
	}
	if d.ExtraContent != nil {
		a.extra = d.ExtraContent
	}
	for _, part := range d.ToolCalls {
		grew += a.extendCall(part)
	}
	return grew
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
	case a.reason == "content_filter" || a.refusal.Len() > 0:
		return model.Answer{}, wire.Fail(model.Rejected, "the model refused to answer: %s", cmp.Or(a.refusal.String(), a.reason))
	case a.reason == "insufficient_system_resource" || a.reason == "error":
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
	if a.reasoningContent.Len() > 0 {
		kept["reasoning_content"] = wire.JSON(a.reasoningContent.String())
	}
	if a.reasoning.Len() > 0 {
		kept["reasoning"] = wire.JSON(a.reasoning.String())
	}
	if a.details != nil {
		kept["reasoning_details"] = wire.JSON(a.details)
	}
	if a.extra != nil {
		kept["extra_content"] = wire.JSON(a.extra)
	}
	return model.Answer{Message: wire.Keep(turn, Format, kept), Cut: a.reason == "length"}, nil
}
