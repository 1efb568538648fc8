package responses

import (
	"cmp"
	"encoding/json"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
)

// maxCallID is the longest call_id that the format takes.
const maxCallID = 64

type event struct {
	Type     string
	Delta    json.RawMessage
	Item     wire.Object
	Response response
	Error    *wire.Failure
}

type response struct {
	Output     []wire.Object
	Error      *wire.Failure
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      wire.Counts
}

// An assembler takes whole items. Deltas only show progress and text.
type assembler struct {
	req       model.Request
	maxOutput int
	done      []wire.Object
	// streamed counts the deltas since the last whole item, which repeats them.
	streamed int
	final    response
	ending   string
	working  bool
}

func (a *assembler) Ended() bool { return a.ending != "" }

// Working holds from the start of any item but a message, since reasoning shows nothing.
func (a *assembler) Working() bool { return a.working }

func (a *assembler) Usage() model.Usage { return a.final.Usage.Usage() }

func (a *assembler) Add(data []byte) (int, error) {
	if string(data) == "[DONE]" {
		return 0, wire.ErrLast
	}
	var e event
	if err := wire.Decode(data, &e); err != nil {
		return 0, err
	}
	if e.Error != nil {
		return 0, e.Error
	}
	switch e.Type {
	case "error":
		failure := new(wire.Failure)
		return 0, cmp.Or(wire.Decode(data, failure), error(failure))
	case "response.output_item.added":
		a.working = e.Item.Text("type") != "message"
		return 1, nil
	case "response.output_item.done":
		grew := wire.PartCost + max(len(data)-a.streamed, 0)
		a.done, a.streamed = append(a.done, e.Item), 0
		return grew, nil
	case "response.completed", "response.incomplete", "response.failed":
		a.final, a.ending = e.Response, strings.TrimPrefix(e.Type, "response.")
		return 0, wire.ErrLast
	}
	var delta string
	// Deltas of other kinds are not text, and count for nothing.
	_ = json.Unmarshal(e.Delta, &delta)
	switch e.Type {
	case "response.output_text.delta":
		a.req.ShowText(delta)
	case "response.function_call_arguments.delta":
		a.req.ShowArguments(delta)
	}
	a.streamed += len(delta)
	return len(delta), nil
}

func (a *assembler) Answer() (model.Answer, error) {
	switch reason := a.final.Incomplete.Reason; {
	case a.final.Error != nil:
		return model.Answer{}, a.final.Error
	case reason == "content_filter":
		return model.Answer{}, wire.Refusal(reason)
	case a.ending != "completed" && reason != "max_output_tokens":
		return model.Answer{}, wire.Fail(model.Outage, "the provider stopped early (%s)", cmp.Or(reason, a.ending))
	}
	// Some servers list the items only as they end, others only at the end.
	output := a.done
	if len(a.final.Output) > len(output) {
		output = a.final.Output
	}
	turn, err := a.message(output)
	// llama.cpp calls an answer completed even when the limit ended it.
	cut := a.ending == "incomplete" || a.maxOutput > 0 && a.final.Usage.Output >= a.maxOutput
	return model.Answer{Message: turn, Cut: cut}, err
}

func (a *assembler) message(output []wire.Object) (model.Message, error) {
	var turn model.Message
	var kept []wire.Object
	ids := wire.UsedIDs(a.req.Messages)
	// Reasoning must be followed by what it led to, so any at the end goes.
	keep := 0
	// An item's ID ties it to its reasoning, so without that it goes back with none.
	untied := false
	for _, each := range output {
		var parts []part
		// Only messages and some servers' reasoning have content.
		_ = json.Unmarshal(each["content"], &parts)
		switch each.Text("type") {
		case "reasoning":
			if untied = each.Text("encrypted_content") == "" && len(parts) == 0; !untied {
				kept = append(kept, each)
			}
			continue
		case "message":
			if turn.Text != "" {
				turn.Text += "\n\n"
			}
			for _, p := range parts {
				if p.Type == "refusal" {
					return model.Message{}, wire.Refusal(p.Refusal)
				}
				turn.Text += p.Text
			}
		case "function_call":
			id := each.Text("call_id")
			if len(id) > maxCallID {
				id = ""
			}
			call := ids.NewCall(id, each.Text("name"), each.Text("arguments"))
			each["call_id"], each["name"] = wire.JSON(call.ID), wire.JSON(wire.Identifier(call.Name))
			each["arguments"] = wire.JSON(wire.Arguments(call.Arguments))
			turn.Calls = append(turn.Calls, call)
		default:
			continue
		}
		if untied {
			delete(each, "id")
		}
		kept = append(kept, each)
		keep = len(kept)
	}
	return wire.Keep(turn, Format, kept[:keep]...), nil
}
