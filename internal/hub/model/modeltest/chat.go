package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/hub/model"
)

// A chatExchange speaks Chat Completions, in the dialect that the model's name
// starts with: gpt-, deepseek, kimi, gemini, or anthropic/ for Claude
// behind OpenRouter. Any other model reasons as DeepSeek does, and wants that
// reasoning back with its calls.
type chatExchange struct {
	openAIErrors
	p         *prompt
	wantUsage bool
}

func (c *chatExchange) is(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(c.p.Model, prefix) })
}

func (c *chatExchange) reasons() bool { return !c.is("gpt-", "gemini", routedClaude) }

func (c *chatExchange) read(body object, p *prompt) *refusal {
	c.p, c.wantUsage = p, obj(body["stream_options"])["include_usage"] == true
	extra := unknown(body, "model messages tools tool_choice stream stream_options max_tokens max_completion_tokens "+
		"reasoning_effort thinking prompt_cache_key temperature top_p parallel_tool_calls")
	switch {
	case extra != "":
		return invalid("Unrecognized request argument supplied: %s", extra)
	case has(body, "tools") && len(list(body["tools"])) == 0:
		return invalid("Invalid 'tools': expected an array with minimum length 1.")
	case c.is("gpt-") && has(body, "max_tokens"):
		return invalid("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
	case c.is("gpt-5.6", "gpt-6") && has(body, "tools") && body["reasoning_effort"] != "none":
		return invalid("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"Please use /v1/responses instead.", p.Model)
	case c.is("kimi") && has(body, "temperature"):
		return invalid("invalid temperature: only 1 is allowed for this model")
	}
	for _, tool := range list(body["tools"]) {
		if obj(tool)["type"] != "function" {
			return invalid("Missing required parameter: 'tools[].type'.")
		}
		if refused := p.tool(obj(obj(tool)["function"]), "parameters", 64); refused != nil {
			return refused
		}
		p.extend(canonical(tool), false)
	}
	for i, message := range list(body["messages"]) {
		if refused := c.message(fmt.Sprintf("messages[%d]", i), obj(message)); refused != nil {
			return refused
		}
		marked := c.is(routedClaude) && takeMarkers(obj(message))
		p.extend(canonical(message), marked)
	}
	p.needsMarkers = c.is(routedClaude)
	return c.allAnswered()
}

func (c *chatExchange) allAnswered() *refusal {
	if len(c.p.open) == 0 {
		return nil
	}
	return invalid("An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "+
		"The following tool_call_ids did not have response messages: %s", strings.Join(c.p.open, ", "))
}

func (c *chatExchange) message(where string, message object) *refusal {
	role, text := message["role"], plain(message["content"])
	if role != "tool" && len(c.p.open) > 0 {
		return c.allAnswered()
	}
	if strings.TrimSpace(text) == "" && len(list(message["tool_calls"])) == 0 {
		return invalid("Invalid request: %s with role '%v' must not be empty", where, role)
	}
	if refused := checkParts(where, message["content"], "text"); refused != nil && role != "user" {
		return invalid("Invalid '%s'. Image URLs are only allowed for messages with role 'user'.", where)
	}
	switch role {
	case "system", "developer":
		c.p.System += text
	case "user":
		c.p.say(model.User, text)
		return cmp.Or(checkParts(where, message["content"], "text image_url"), c.p.show(where, message["content"]))
	case "assistant":
		c.p.say(model.Assistant, text)
		return c.assistant(where, message)
	case "tool":
		if !c.p.result(model.ToolResult{CallID: str(message["tool_call_id"]), Text: text}) {
			return invalid("%s: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.", where)
		}
	default:
		return invalid("Invalid value for %s.role", where)
	}
	return nil
}

func (c *chatExchange) assistant(where string, message object) *refusal {
	calls := list(message["tool_calls"])
	// Reasoning is known by its seal; DeepSeek also takes an empty one.
	reasoning, present := message["reasoning_content"].(string)
	thought, seal, _ := strings.Cut(reasoning, " #")
	switch {
	case has(message, "tool_calls") && len(calls) == 0:
		return invalid("Invalid '%s.tool_calls': expected an array with minimum length 1.", where)
	case c.is(routedClaude) && !signedDetails(message):
		return passedOn("Invalid `signature` in `thinking` block")
	case c.is("kimi") && message["content"] == "":
		return invalid("Invalid request: text content is empty")
	case c.reasons() && !present && (len(calls) > 0 || c.is("deepseek") && len(c.p.Tools) > 0),
		reasoning != "" && seal != digest(thought):
		return invalid("The `reasoning_content` in the thinking mode must be passed back to the API.")
	}
	for i, each := range calls {
		call := obj(each)
		id, name, arguments := str(call["id"]), str(obj(call["function"])["name"]), str(obj(call["function"])["arguments"])
		switch {
		case id == "" || slices.Contains(c.p.open, id) || call["type"] != "function":
			return invalid("Invalid '%s.tool_calls[%d]': it needs a type and an id of its own.", where, i)
		case !identifier(name, 64):
			return invalid("Invalid '%s.tool_calls[%d].function.name': string does not match pattern.", where, i)
		case !json.Valid([]byte(arguments)):
			return invalid("Failed to parse tool call arguments as JSON")
		case c.is("gemini") && i == 0 && obj(obj(call["extra_content"])["google"])["thought_signature"] != digest("thought"):
			return invalid("Function call is missing a thought_signature in functionCall parts.")
		}
		c.p.call(id, name, arguments)
	}
	return nil
}

func (c *chatExchange) chunk(out *stream, choices []any, usage any) {
	id := fmt.Sprint("chatcmpl-", out.serial)
	out.data(object{"id": id, "object": "chat.completion.chunk", "model": c.p.Model, "choices": choices, "usage": usage})
}

func (c *chatExchange) content(out *stream, reply Reply, _ model.Usage) {
	delta := func(delta object) {
		c.chunk(out, []any{object{"index": 0, "delta": delta, "finish_reason": nil}}, nil)
	}
	delta(object{"role": "assistant", "content": ""})
	for _, each := range c.thinking(fmt.Sprint("Thought ", out.serial)) {
		delta(each)
	}
	for _, piece := range pieces(reply.Text) {
		delta(object{"content": piece})
	}
	for i, call := range reply.Calls {
		part := func(part object) {
			if !c.is("gemini") {
				part["index"] = i
			}
			delta(object{"tool_calls": []any{part}})
		}
		part(object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}})
		for _, piece := range pieces(call.Arguments) {
			part(object{"function": object{"arguments": piece}})
		}
		if c.is("gemini") && i == 0 {
			part(object{"extra_content": object{"google": object{"thought_signature": digest("thought")}}})
		}
	}
}

// thinking returns the deltas that show a thought.
func (c *chatExchange) thinking(thought string) (deltas []object) {
	switch {
	case c.is(routedClaude):
		return detailsOf(thought)
	case c.reasons():
		for _, piece := range pieces(thought + " #" + digest(thought)) {
			deltas = append(deltas, object{"content": nil, "reasoning_content": piece})
		}
	}
	return deltas
}

func (c *chatExchange) finish(out *stream, reply Reply, usage model.Usage) {
	choice := object{"index": 0, "delta": object{}, "finish_reason": reply.ending("stop", "tool_calls", "length", "content_filter")}
	if c.is("gemini") {
		choice["finish_reason"] = reply.ending("stop", "stop", "length", "content_filter")
	}
	counts := object{"prompt_tokens": usage.Prompt, "completion_tokens": usage.Output, "total_tokens": usage.Prompt + usage.Output}
	switch {
	case c.is(routedClaude):
		counts["prompt_tokens_details"] = object{"cached_tokens": usage.CacheRead, "cache_write_tokens": usage.CacheWrite}
		counts["cost"] = RoutedCost
	case c.is("kimi"):
		counts["cached_tokens"] = usage.CacheRead
		choice["usage"] = counts
	case c.is("deepseek"):
		counts["prompt_cache_hit_tokens"], counts["prompt_cache_miss_tokens"] = usage.CacheRead, usage.Prompt-usage.CacheRead
		fallthrough
	default:
		counts["prompt_tokens_details"] = object{"cached_tokens": usage.CacheRead}
	}
	if c.is("gemini") {
		// The token of reasoning is only in the total.
		counts["completion_tokens"] = usage.Output - 1
	}
	c.chunk(out, []any{choice}, nil)
	if c.wantUsage && !c.is("kimi") {
		c.chunk(out, []any{}, counts)
	}
	out.write("data: [DONE]\n\n")
}

func (c *chatExchange) overloaded(out *stream, message string) {
	out.data(c.errorBody(&refusal{status: http.StatusServiceUnavailable, message: message}))
}

func (c *chatExchange) overflow(tokens, limit int) *refusal {
	return &refusal{http.StatusBadRequest, "context_length_exceeded",
		fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", limit, tokens)}
}

// openAIErrors is what the two OpenAI formats share.
type openAIErrors struct{}

func (openAIErrors) errorBody(r *refusal) object {
	if r.code == upstream {
		return routedError(r)
	}
	kind := "invalid_request_error"
	if r.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": r.message, "type": kind, "param": nil, "code": cmp.Or(r.code, kind)}}
}

func (openAIErrors) keepAlive(out *stream) { out.write(": keep-alive\n\n") }
