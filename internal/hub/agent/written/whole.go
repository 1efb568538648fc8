package written

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/lazy"
)

var (
	// markup is a tag, a special token or the edge of a fence.
	markup = lazy.Regexp("<[^<>\n=\"]{1,40}>|\\[/?[A-Z_]+\\]|```\\w*")
	// filler is what families of models write between their markup and a call's JSON, beside the tool's name.
	filler    = lazy.Regexp(`^(?:assistant|commentary|analysis|to|functions?|functools|json|name|call|\d+)$`)
	quoteMark = lazy.Regexp(`(?m)^>`)
	word      = lazy.Regexp(`[\pL\d_-]+`)
	start     = lazy.Regexp(`\{|\[\s*\{`)
)

func bare(text string) string { return markup().ReplaceAllString(text, " ") }

func hasWords(text string) bool { return word().MatchString(bare(text)) }

// valueLength measures the JSON value at the start of text. It is zero if there is none.
func valueLength(text string) int {
	var value json.RawMessage
	_ = json.NewDecoder(strings.NewReader(text)).Decode(&value) // It stays empty.
	return len(value)
}

// whole returns the calls of a text that is nothing else. Whatever the family of the model, such a
// text is JSON values, and between them only markup and, if the value lacks it, the tool's name.
func (r reader) whole(text string) (calls []model.ToolCall) {
	marked := markers().MatchString(text[:max(strings.IndexByte(text, '{'), 0)])
	for {
		at := start().FindStringIndex(text)
		if at == nil {
			if hasWords(text) {
				return nil
			}
			return calls
		}
		names := slices.DeleteFunc(word().FindAllString(bare(text[:at[0]]), -1), filler().MatchString)
		value := json.RawMessage(text[at[0]:][:valueLength(text[at[0]:])])
		var found []model.ToolCall
		switch {
		case len(value) == 0 || len(names) > 1 || quoteMark().MatchString(text[:at[0]]):
		case len(names) == 0:
			found = r.callsOf(value, marked)
		case r.has(names[0]) && value[0] == '{' && (marked || !strings.Contains(text[:at[0]], ":")):
			found = []model.ToolCall{{Name: names[0], Arguments: string(value)}}
		}
		if len(found) == 0 {
			return nil
		}
		calls, text = append(calls, found...), text[at[0]+len(value):]
	}
}

// callsOf returns the calls that a value is, or none if any part of it is something else.
// A tool that the agent lacks counts only after a marker, or if the call names a record: the model then hears that there is none.
func (r reader) callsOf(value json.RawMessage, marked bool) (calls []model.ToolCall) {
	var list []json.RawMessage
	if json.Unmarshal(value, &list) == nil {
		for _, item := range list {
			found := r.callsOf(item, marked)
			if len(found) == 0 || item[0] != '{' {
				return nil
			}
			calls = append(calls, found...)
		}
		return calls
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		return nil
	}
	for _, key := range []string{"tool_calls", "tool_call", "function_call", "function"} {
		if inner := fields[key]; len(inner) > 0 && inner[0] != '"' {
			return r.callsOf(inner, marked)
		}
	}
	if r.has("route") && r.namesRecord(string(value)) {
		if fields["decisions"] != nil && len(fields) == 1 {
			return []model.ToolCall{{Name: "route", Arguments: string(value)}}
		}
		if fields["trigger"] != nil && fields["action"] != nil {
			return []model.ToolCall{{Name: "route", Arguments: `{"decisions":[` + string(value) + `]}`}}
		}
	}
	name := strings.TrimPrefix(take(fields, "name", "tool", "tool_name", "function", "action"), "functions.")
	arguments := take(fields, "arguments", "parameters", "args", "input", "action_input")
	take(fields, "type", "id", "tool_call_id", "index")
	// With further fields, such as a description, it tells of a tool and does not call it.
	if name == "" || len(fields) > 0 || !marked && (arguments == "" || !r.has(name) && !r.namesRecord(arguments)) {
		return nil
	}
	return []model.ToolCall{{Name: name, Arguments: cmp.Or(arguments, "{}")}}
}

// take removes the fields that have one of some names, and returns the first: a string's own text, or else JSON.
func take(fields map[string]json.RawMessage, names ...string) (first string) {
	for _, name := range names {
		text := string(fields[name])
		_ = json.Unmarshal(fields[name], &text) // Any other value stays as it is written.
		first = cmp.Or(first, text)
		delete(fields, name)
	}
	return first
}
