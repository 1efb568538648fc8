package modeltest

import (
	"net/http"
	"slices"
)

// routedClaude starts the name of a Claude model behind OpenRouter.
const routedClaude = "anthropic/"

// RoutedCost is what each call to such a model says that it cost, in US dollars.
const RoutedCost = 0.25

// upstream is the code of an error that comes from the provider behind OpenRouter.
const upstream = "upstream"

func passedOn(message string) *refusal { return &refusal{http.StatusBadRequest, upstream, message} }

func routedError(r *refusal) object {
	raw := canonical((&anthropicExchange{}).errorBody(r))
	return object{"error": object{
		"message": "Provider returned error", "code": r.status, "metadata": object{"raw": raw, "provider_name": "Anthropic"},
	}}
}

// detailsOf streams a thought in fragments, and then its signature alone.
func detailsOf(thought string) (deltas []object) {
	add := func(field, value string) {
		deltas = append(deltas, object{"reasoning_details": []any{
			object{"type": "reasoning.text", field: value, "format": "anthropic-claude-v1", "index": 0},
		}})
	}
	for _, piece := range pieces(thought) {
		add("text", piece)
	}
	add("signature", digest(thought))
	return deltas
}

// signedDetails reports whether each block of a message's reasoning has the signature of its text.
func signedDetails(message object) bool {
	return !slices.ContainsFunc(list(message["reasoning_details"]), func(block any) bool {
		return obj(block)["signature"] != digest(str(obj(block)["text"]))
	})
}

// takeMarkers removes the cache markers from a message's parts, and reports whether its text had one.
func takeMarkers(message object) (marked bool) {
	for _, part := range list(message["content"]) {
		marked = marked || has(obj(part), "cache_control") && obj(part)["type"] == "text"
		delete(obj(part), "cache_control")
	}
	return marked
}
