package anthropic

import (
	"cmp"
	"slices"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
)

type event struct {
	Type         string
	Index        int
	Message      struct{ Usage counts }
	ContentBlock wire.Object `json:"content_block"`
	Delta        struct {
		Text, Thinking, Signature string
		PartialJSON               string      `json:"partial_json"`
		StopReason                string      `json:"stop_reason"`
		StopDetails               stopDetails `json:"stop_details"`
	}
	Usage counts
	Error *wire.Failure
}

// stopDetails say why the model refused.
type stopDetails struct{ Category, Explanation string }

// counts are running totals, and any may be left out.
type counts struct {
	Input      *int `json:"input_tokens"`
	CacheWrite *int `json:"cache_creation_input_tokens"`
	CacheRead  *int `json:"cache_read_input_tokens"`
	Output     int  `json:"output_tokens"`
	// Cost is OpenRouter's.
	Cost float64
}

// over lays the counts over earlier ones.
func (c counts) over(old model.Usage) model.Usage {
	old.Output, old.USD = cmp.Or(c.Output, old.Output), max(c.Cost, old.USD)
	// Gateways fill in zeros where they have no count of the prompt.
	if or(c.Input, 0)+or(c.CacheRead, 0)+or(c.CacheWrite, 0) == 0 {
		return old
	}
	fresh := or(c.Input, old.Prompt-old.CacheRead-old.CacheWrite)
	old.CacheRead, old.CacheWrite = or(c.CacheRead, old.CacheRead), or(c.CacheWrite, old.CacheWrite)
	old.Prompt = fresh + old.CacheRead + old.CacheWrite
	return old
}

func or(count *int, old int) int { return *cmp.Or(count, &old) }

// A draft is a block as it started, and the deltas since.
type draft struct {
	index           int
	start           wire.Object
	body, signature strings.Builder
}

type assembler struct {
	req            model.Request
	drafts         []*draft
	usage          model.Usage
	reason         string
	details        stopDetails
	working, ended bool
}

func (a *assembler) Ended() bool { return a.ended }

// Working holds up to the first text, and within a call, whose arguments are held back until each is whole.
func (a *assembler) Working() bool { return a.working }

func (a *assembler) Usage() model.Usage { return a.usage }

func (a *assembler) Add(data []byte) (int, error) {
	var e event
	if err := wire.Decode(data, &e); err != nil {
		return 0, err
	}
	if e.Error != nil {
		return 0, e.Error
	}
	switch e.Type {
	case "message_start":
		a.usage, a.working = e.Message.Usage.over(a.usage), true
	case "content_block_start":
		a.drafts = append(a.drafts, &draft{index: e.Index, start: e.ContentBlock})
		a.working = e.ContentBlock.Text("type") != "text"
		a.req.ShowText(e.ContentBlock.Text("text"))
		return wire.PartCost + len(data), nil
	case "content_block_delta":
		return a.extend(e)
	case "message_delta":
		a.usage, a.working = e.Usage.over(a.usage), false
		a.reason, a.details = cmp.Or(e.Delta.StopReason, a.reason), cmp.Or(e.Delta.StopDetails, a.details)
	case "message_stop":
		a.ended = true
		return 0, wire.ErrLast
	}
	return 0, nil
}

func (a *assembler) extend(e event) (int, error) {
	for _, d := range slices.Backward(a.drafts) {
		if d.index == e.Index {
			body := e.Delta.Text + e.Delta.Thinking + e.Delta.PartialJSON
			a.req.ShowArguments(e.Delta.PartialJSON)
			d.body.WriteString(body)
			d.signature.WriteString(e.Delta.Signature)
			a.req.ShowText(e.Delta.Text)
			return len(body) + len(e.Delta.Signature), nil
		}
	}
	return 0, wire.Fail(model.Outage, "the stream continues block %d, which it never started", e.Index)
}

func (a *assembler) Answer() (model.Answer, error) {
	switch a.reason {
	case "refusal":
		return model.Answer{}, wire.Refusal(a.details.Category, a.details.Explanation)
	case "schema_enforcement_failed":
		return model.Answer{}, wire.Fail(model.Rejected, "the model's answer did not fit a tool's schema")
	case "model_context_window_exceeded":
		return model.Answer{}, wire.Fail(model.Overflow, "the answer ran into the end of the context window")
	case "server_timeout", "pause_turn", "compaction":
		// We ask for nothing that pauses a turn, so the half is dropped and asked for again.
		return model.Answer{}, wire.Fail(model.Outage, "the provider stopped early (%s)", a.reason)
	}
	return model.Answer{Message: a.message(), Cut: a.reason == "max_tokens"}, nil
}

func (a *assembler) message() model.Message {
	var turn model.Message
	var blocks []wire.Object
	ids := wire.UsedIDs(a.req.Messages)
	// A turn may not end in thinking, so all after the last text or call goes.
	keep := 0
	for _, d := range a.drafts {
		b := d.start
		switch b.Text("type") {
		case "text":
			text := b.Text("text") + d.body.String()
			if wire.Blank(text) {
				continue
			}
			b["text"] = wire.JSON(text)
			turn.Text += text
			keep = len(blocks) + 1
		case "tool_use":
			id := b.Text("id")
			if id != wire.Identifier(id) {
				id = ""
			}
			call := ids.NewCall(id, b.Text("name"), cmp.Or(d.body.String(), string(b["input"])))
			b["id"], b["name"], b["input"] = wire.JSON(call.ID), wire.JSON(wire.Identifier(call.Name)), input(call)
			turn.Calls = append(turn.Calls, call)
			keep = len(blocks) + 1
		case "thinking":
			b["thinking"] = wire.JSON(b.Text("thinking") + d.body.String())
			b["signature"] = wire.JSON(cmp.Or(d.signature.String(), b.Text("signature")))
		case "":
			continue
		}
		blocks = append(blocks, b)
	}
	return wire.Keep(turn, Format, blocks[:keep]...)
}
