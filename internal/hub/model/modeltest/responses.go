package modeltest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/hub/model"
)

const userParts = "input_text input_image"

// A responsesExchange speaks the Responses API, and stores nothing. An item's
// ID, such as fc_7_0, holds the number of its answer, whose reasoning is rs_7.
type responsesExchange struct {
	openAIErrors
	p         *prompt
	encrypted bool
	// reasoning is the newest reasoning item, and alone says that no item of
	// its answer has followed it yet.
	reasoning string
	alone     bool
	ids       map[string]bool
	output    []any
}

func (r *responsesExchange) read(body object, p *prompt) *refusal {
	r.p, r.ids = p, map[string]bool{}
	r.encrypted = slices.Contains(list(body["include"]), any("reasoning.encrypted_content"))
	extra := unknown(body, "model input instructions tools tool_choice stream store include max_output_tokens "+
		"reasoning prompt_cache_key parallel_tool_calls text")
	switch {
	case extra != "":
		return invalid("Unknown parameter: '%s'.", extra)
	case body["store"] != false:
		return invalid("Store must be set to false")
	case has(body, "max_output_tokens") && as[float64](body["max_output_tokens"]) < 16:
		return invalid("Invalid 'max_output_tokens': integer below minimum value.")
	}
	for _, tool := range list(body["tools"]) {
		// Without strict: false, every optional argument becomes required.
		if obj(tool)["type"] != "function" || !has(obj(tool), "strict") {
			return invalid("Missing required parameter: 'tools[].type' or 'tools[].strict'.")
		}
		if refused := p.tool(obj(tool), "parameters", 64); refused != nil {
			return refused
		}
		p.extend(canonical(tool), false)
	}
	p.System = str(body["instructions"])
	p.extend(p.System, false)
	for i, item := range list(body["input"]) {
		if refused := cmp.Or(r.pair(obj(item)), r.item(fmt.Sprintf("input[%d]", i), obj(item))); refused != nil {
			return refused
		}
		p.extend(canonical(item), false)
	}
	if len(r.p.open) > 0 {
		return invalid("No tool output found for function call %s.", r.p.open[0])
	}
	return r.pair(nil)
}

// pair checks that reasoning and the items that it led to come back together.
func (r *responsesExchange) pair(item object) *refusal {
	id := str(item["id"])
	var needs string
	if parts := strings.Split(id, "_"); len(parts) == 3 {
		needs = "rs_" + parts[1]
	}
	switch {
	case r.alone && needs != r.reasoning:
		return invalid("Item '%s' of type 'reasoning' was provided without its required following item.", r.reasoning)
	case needs != "" && needs != r.reasoning:
		return invalid("Item '%s' of type '%v' was provided without its required 'reasoning' item: '%s'.", id, item["type"], needs)
	case id != "" && r.ids[id]:
		return invalid("Duplicate item found with id %s.", id)
	}
	r.ids[id] = true
	if r.alone = item["type"] == "reasoning"; r.alone {
		r.reasoning = id
	}
	return nil
}

func (r *responsesExchange) item(where string, item object) *refusal {
	id, callID := str(item["id"]), str(item["call_id"])
	switch item["type"] {
	case "reasoning":
		switch {
		case !is[[]any](item["summary"]):
			return invalid("Missing required parameter: '%s.summary'.", where)
		case item["encrypted_content"] == nil:
			return &refusal{status: http.StatusNotFound,
				message: "Item with id '" + id + "' not found. Items are not persisted when `store` is set to false."}
		case item["encrypted_content"] != digest(id):
			return &refusal{http.StatusBadRequest, "invalid_encrypted_content", "The encrypted content for item " + id + " could not be verified."}
		}
	case "function_call":
		if callID == "" || len(callID) > 64 || !identifier(str(item["name"]), 64) || !is[string](item["arguments"]) {
			return invalid("Invalid '%s': a function call needs a call_id, a valid name and arguments.", where)
		}
		r.p.call(callID, str(item["name"]), str(item["arguments"]))
	case "function_call_output":
		pictures, refused := r.p.see(where, item["output"])
		if refused = cmp.Or(refused, checkParts(where, item["output"], userParts)); refused != nil {
			return refused
		}
		if !r.p.result(model.ToolResult{CallID: callID, Text: plain(item["output"]), Pictures: pictures}) {
			return invalid("No tool call found for function call output with call_id %s.", callID)
		}
		if item["output"] == nil {
			return invalid("Missing required parameter: '%s.output'.", where)
		}
	case "message", nil:
		return r.message(where, item)
	default:
		return invalid("Invalid value for '%s.type'.", where)
	}
	return nil
}

func (r *responsesExchange) message(where string, item object) *refusal {
	role := model.Role(str(item["role"]))
	kinds, ok := map[model.Role]string{model.User: userParts, model.Assistant: "output_text"}[role]
	if !ok || item["content"] == nil {
		return invalid("Invalid '%s': a message needs a role and content.", where)
	}
	r.p.say(role, plain(item["content"]))
	if refused := checkParts(where, item["content"], kinds); refused != nil || role != model.User {
		return refused
	}
	return r.p.show(where, item["content"])
}

func (r *responsesExchange) content(out *stream, reply Reply, _ model.Usage) {
	created := object{"id": fmt.Sprint("resp_", out.serial), "status": "in_progress", "output": []any{}}
	out.event("response.created", object{"response": created})
	send := func(start, rest object, event, text string) {
		index := len(r.output)
		out.event("response.output_item.added", object{"output_index": index, "item": start})
		for _, piece := range pieces(text) {
			out.event(event, object{"output_index": index, "item_id": start["id"], "delta": piece})
		}
		maps.Copy(start, rest)
		out.event("response.output_item.done", object{"output_index": index, "item": start})
		r.output = append(r.output, start)
	}
	id, secret := fmt.Sprint("rs_", out.serial), object{}
	if r.encrypted {
		secret["encrypted_content"] = digest(id)
	}
	send(object{"type": "reasoning", "id": id, "summary": []any{}}, secret, "", "")
	if reply.Text != "" {
		send(object{"type": "message", "id": fmt.Sprintf("msg_%d_0", out.serial), "role": "assistant", "content": []any{}},
			object{"status": "completed", "content": []any{object{"type": "output_text", "text": reply.Text, "annotations": []any{}}}},
			"response.output_text.delta", reply.Text)
	}
	for i, call := range reply.Calls {
		itemID := fmt.Sprintf("fc_%d_%d", out.serial, i)
		send(object{"type": "function_call", "id": itemID, "call_id": call.ID, "name": call.Name, "arguments": ""},
			object{"status": "completed", "arguments": call.Arguments}, "response.function_call_arguments.delta", call.Arguments)
	}
}

func (r *responsesExchange) finish(out *stream, reply Reply, usage model.Usage) {
	response := object{"id": fmt.Sprint("resp_", out.serial), "status": "completed", "error": nil, "output": r.output, "usage": object{
		"input_tokens": usage.Prompt, "input_tokens_details": object{"cached_tokens": usage.CacheRead}, "output_tokens": usage.Output}}
	if reason := reply.ending("", "", "max_output_tokens", "content_filter"); reason != "" {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	out.event("response."+str(response["status"]), object{"response": response})
}

func (r *responsesExchange) overloaded(out *stream, message string) {
	out.event("response.failed", object{"response": object{"status": "failed", "error": object{"code": "server_error", "message": message}}})
}

func (r *responsesExchange) overflow(int, int) *refusal {
	return &refusal{http.StatusBadRequest, "context_length_exceeded",
		"Your input exceeds the context window of this model. Please adjust your input and try again."}
}
