package modeltest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"earshot/internal/hub/model"
)

// An anthropicExchange is as strict as the newest Claude models.
type anthropicExchange struct {
	p *prompt
	// bound is a hash of all that was read, but for thinking and cache markers.
	bound string
	// thought names the newest thinking block that was read.
	thought string
	markers int
	// calls holds every call's ID, and whether it has its result.
	calls map[string]bool
}

func (a *anthropicExchange) read(body object, p *prompt) *refusal {
	a.p, a.calls = p, map[string]bool{}
	if refused := a.settings(body); refused != nil {
		return refused
	}
	for i, tool := range list(body["tools"]) {
		if field := unknown(obj(tool), "name description input_schema cache_control type strict"); field != "" {
			return invalid("tools.%d.%s: Extra inputs are not permitted", i, field)
		}
		if refused := cmp.Or(p.tool(obj(tool), "input_schema", 128), a.add("tool", obj(tool))); refused != nil {
			return refused
		}
	}
	for _, block := range blocks(body["system"]) {
		if refused := cmp.Or(checkText("system", obj(block)), a.add("system", obj(block))); refused != nil {
			return refused
		}
	}
	p.System = plain(body["system"])
	if refused := a.messages(list(body["messages"])); refused != nil {
		return refused
	}
	if has(body, "cache_control") && len(p.prefixes) > 0 {
		p.prefixes[len(p.prefixes)-1].marked = true
		a.markers++
	}
	if a.markers > 4 {
		return invalid("A maximum of 4 blocks with cache_control may be provided. Found %d.", a.markers)
	}
	return nil
}

func (a *anthropicExchange) settings(body object) *refusal {
	version := a.p.Header.Get("Anthropic-Version")
	extra := unknown(body, "model max_tokens messages system tools tool_choice stream thinking output_config "+
		"metadata stop_sequences cache_control service_tier temperature top_p top_k")
	effort := str(obj(body["output_config"])["effort"])
	choice := obj(body["tool_choice"])["type"]
	switch thinking := obj(body["thinking"]); {
	case version != "2023-06-01" && version != "2026-10-21":
		return invalid("anthropic-version: %q is not a valid version", version)
	case extra != "":
		return invalid("%s: Extra inputs are not permitted", extra)
	case as[float64](body["max_tokens"]) < 1:
		return invalid("max_tokens: Field required")
	case has(body, "tools") && !is[[]any](body["tools"]):
		return invalid("tools: Input should be a valid list")
	case has(body, "temperature") || has(body, "top_p") || has(body, "top_k"):
		return invalid("sampling parameters are not supported for this model")
	case choice == "any" || choice == "tool":
		return invalid("tool_choice: forced tool use is not supported for this model")
	case has(thinking, "budget_tokens") || thinking["type"] == "disabled":
		return invalid("thinking: this setting is not supported for this model")
	case effort != "" && strings.HasPrefix(a.p.Model, "claude-haiku-4"):
		return invalid("This model does not support the effort parameter.")
	case !slices.Contains([]string{"", "low", "medium", "high", "xhigh", "max"}, effort):
		return invalid("output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
	case len(list(body["messages"])) > 100_000:
		return invalid("messages: List should have at most 100000 items")
	}
	return nil
}

// blocks is content as a list; a string stands for one text block.
func blocks(content any) []any {
	if is[string](content) {
		return []any{object{"type": "text", "text": content}}
	}
	return list(content)
}

func (a *anthropicExchange) messages(messages []any) *refusal {
	var role model.Role
	for i, each := range messages {
		message, where, before := obj(each), fmt.Sprintf("messages.%d", i), role
		role = model.Role(str(message["role"]))
		content := blocks(message["content"])
		switch extra := unknown(message, "role content"); {
		case extra != "":
			return invalid("%s.%s: Extra inputs are not permitted", where, extra)
		case role != model.User && role != model.Assistant:
			return invalid("%s.role: Input should be 'user' or 'assistant'", where)
		case len(content) == 0:
			return invalid("%s: all messages must have non-empty content", where)
		case role == model.Assistant && before == model.User && len(a.p.open) > 0:
			return a.unanswered(where)
		case obj(content[len(content)-1])["type"] == "thinking":
			return invalid("%s: The final block in an assistant message cannot be `thinking`.", where)
		}
		for j, block := range content {
			place := fmt.Sprintf("%s.content.%d", where, j)
			if refused := cmp.Or(a.block(place, role, obj(block)), a.add(string(role), obj(block))); refused != nil {
				return refused
			}
		}
	}
	if len(a.p.open) > 0 {
		return a.unanswered("messages")
	}
	if role == model.Assistant {
		return invalid("This model does not support assistant message prefill. The conversation must end with a user message.")
	}
	return nil
}

func (a *anthropicExchange) unanswered(where string) *refusal {
	return invalid("%s: `tool_use` ids were found without `tool_result` blocks immediately after: %s", where, strings.Join(a.p.open, ", "))
}

var blockFields = map[string]string{
	"user text":                   "text citations cache_control",
	"user image":                  "source cache_control",
	"user tool_result":            "tool_use_id content is_error cache_control",
	"assistant text":              "text citations cache_control",
	"assistant tool_use":          "id name input caller cache_control",
	"assistant thinking":          "thinking signature",
	"assistant redacted_thinking": "data",
}

func (a *anthropicExchange) block(where string, role model.Role, block object) *refusal {
	fields, ok := blockFields[string(role)+" "+str(block["type"])]
	if !ok {
		return invalid("%s: Input should be a block that the %s may send", where, role)
	}
	if extra := unknown(block, "type "+fields); extra != "" {
		return invalid("%s.%s: Extra inputs are not permitted", where, extra)
	}
	if role == model.User && block["type"] != "tool_result" && len(a.p.open) > 0 {
		return a.unanswered(where)
	}
	switch block["type"] {
	case "image":
		return a.p.show(where, []any{block})
	case "text":
		a.p.say(role, str(block["text"]))
		return checkText(where, block)
	case "tool_use":
		return a.toolUse(where, block)
	case "tool_result":
		return a.toolResult(where, block)
	case "redacted_thinking":
		return a.verify(where, "", str(block["data"]))
	}
	if !is[string](block["thinking"]) {
		return invalid("%s.thinking.thinking: Field required", where)
	}
	return a.verify(where, str(block["thinking"]), str(block["signature"]))
}

func checkText(where string, block object) *refusal {
	switch text := str(block["text"]); {
	case text == "" && has(block, "cache_control"):
		return invalid("%s.text: cache_control cannot be set for empty text blocks", where)
	case text == "":
		return invalid("%s: text content blocks must be non-empty", where)
	case strings.TrimSpace(text) == "":
		return invalid("%s: text content blocks must contain non-whitespace text", where)
	}
	return nil
}

func (a *anthropicExchange) toolUse(where string, block object) *refusal {
	id, name := str(block["id"]), str(block["name"])
	switch _, seen := a.calls[id]; {
	case !identifier(id, maxBody):
		return invalid("%s.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'", where)
	case !identifier(name, 128):
		return invalid("%s.tool_use.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'", where)
	case !is[object](block["input"]):
		return invalid("%s.tool_use.input: Input should be a valid dictionary", where)
	case seen:
		return invalid("%s: `tool_use` ids must be unique", where)
	}
	a.calls[id] = false
	a.p.call(id, name, canonical(block["input"]))
	return nil
}

func (a *anthropicExchange) toolResult(where string, block object) *refusal {
	id := str(block["tool_use_id"])
	pictures, refused := a.p.see(where, block["content"])
	if refused != nil {
		return refused
	}
	result := model.ToolResult{CallID: id, Text: plain(block["content"]), IsError: block["is_error"] == true, Pictures: pictures}
	if !a.p.result(result) {
		if a.calls[id] {
			return invalid("%s: each tool_use must have a single result. Found multiple `tool_result` blocks with id: %s", where, id)
		}
		return invalid("%s: unexpected `tool_use_id` found in `tool_result` blocks: %s", where, id)
	}
	a.calls[id] = true
	for _, part := range list(block["content"]) {
		if refused := checkText(where, obj(part)); refused != nil && obj(part)["type"] != "image" {
			return refused
		}
	}
	if result.IsError && len(pictures) > 0 {
		return invalid("%s.tool_result: all content must be type `text` if `is_error` is true", where)
	}
	if result.IsError && result.Text == "" {
		return invalid("%s.tool_result: content cannot be empty if `is_error` is true", where)
	}
	return nil
}

// add counts a block into the prompt, and into what later thinking is bound to.
func (a *anthropicExchange) add(role string, block object) *refusal {
	marked := has(block, "cache_control")
	if marked {
		marker := obj(block["cache_control"])
		if ttl := marker["ttl"]; marker["type"] != "ephemeral" || ttl != nil && ttl != "5m" && ttl != "1h" {
			return invalid("cache_control: Input should be 'ephemeral', for '5m' or '1h'")
		}
		a.markers++
		block = maps.Clone(block)
		delete(block, "cache_control")
	}
	text := role + canonical(block)
	a.p.extend(text, marked)
	if !strings.HasSuffix(str(block["type"]), "thinking") {
		a.bound = digest(a.bound, text)
	}
	return nil
}

// sign makes a signature that needs no state to check: it names the text, all
// that came before, and the thinking block before it.
func (a *anthropicExchange) sign(thinking string) string {
	claims := strings.Join([]string{digest(thinking), a.bound, a.thought}, ".")
	return claims + "." + digest(claims)
}

func (a *anthropicExchange) verify(where, thinking, signature string) *refusal {
	switch parts := strings.Split(signature, "."); {
	case len(parts) != 4 || parts[3] != digest(strings.Join(parts[:3], ".")):
		return invalid("%s: Invalid `signature` in `thinking` block", where)
	case parts[0] != digest(thinking):
		return invalid("%s: `thinking` blocks in the latest assistant message cannot be modified.", where)
	// The oldest blocks may be left out, but none from the middle.
	case parts[1] != a.bound || a.thought != "" && parts[2] != a.thought:
		return invalid("%s: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", where)
	}
	a.thought = digest(signature)
	return nil
}
