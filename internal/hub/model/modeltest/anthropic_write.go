package modeltest

import (
	"cmp"
	"fmt"

	"earshot/internal/hub/model"
)

var anthropicErrorTypes = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error",
	403: "permission_error", 404: "not_found_error", 409: "conflict_error",
	413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
}

func (a *anthropicExchange) errorBody(r *refusal) object {
	return object{"type": "error", "request_id": "req_0", "error": object{
		"type": cmp.Or(anthropicErrorTypes[r.status], "api_error"), "message": r.message}}
}

func (a *anthropicExchange) overflow(tokens, limit int) *refusal {
	return invalid("prompt is too long: %d tokens > %d maximum", tokens, limit)
}

func (a *anthropicExchange) overloaded(out *stream, message string) {
	out.event("error", a.errorBody(&refusal{status: 529, message: message}))
}

func (a *anthropicExchange) keepAlive(out *stream) { out.event("ping", object{}) }

func (a *anthropicExchange) content(out *stream, reply Reply, usage model.Usage) {
	out.event("message_start", object{"message": object{
		"id": fmt.Sprint("msg_", out.serial), "type": "message", "role": "assistant", "model": a.p.Model, "content": []any{},
		"usage": object{
			"input_tokens": usage.Prompt - usage.CacheRead - usage.CacheWrite, "output_tokens": 1,
			"cache_read_input_tokens": usage.CacheRead, "cache_creation_input_tokens": usage.CacheWrite,
		},
	}})
	index := 0
	block := func(start object, deltaType, field string, deltas ...string) {
		out.event("content_block_start", object{"index": index, "content_block": start})
		for _, delta := range deltas {
			out.event("content_block_delta", object{"index": index, "delta": object{"type": deltaType, field: delta}})
		}
		out.event("content_block_stop", object{"index": index})
		index++
	}
	block(object{"type": "thinking", "thinking": "", "signature": ""}, "signature_delta", "signature", a.sign(""))
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", pieces(reply.Text)...)
	}
	for _, call := range reply.Calls {
		var deltas []string
		if call.Arguments != "{}" {
			deltas = pieces(call.Arguments)
		}
		block(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", deltas...)
	}
}

func (a *anthropicExchange) finish(out *stream, reply Reply, usage model.Usage) {
	reason := reply.ending("end_turn", "tool_use", "max_tokens", "refusal")
	var details any
	if reply.Refuse {
		details = object{"type": "refusal", "category": "cyber", "explanation": "It could be used to attack a system."}
	}
	out.event("message_delta", object{"delta": object{"stop_reason": reason, "stop_sequence": nil, "stop_details": details},
		"usage": object{"output_tokens": usage.Output, "cache_read_input_tokens": nil}})
	out.event("message_stop", object{})
}
