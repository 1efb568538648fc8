package webhook

import (
	"encoding/json"
	"strconv"
	"strings"
)

// fill replaces each {{path}} or {{path | other.path}} in a template with what
// the payload has there, or with "?" if it is missing. Values are never read as
// templates.
func fill(template string, payload any) (text string, missing bool) {
	var out strings.Builder
	for {
		literal, rest, found := strings.Cut(template, "{{")
		out.WriteString(literal)
		if !found {
			return out.String(), missing
		}
		var paths, value string
		paths, template, _ = strings.Cut(rest, "}}")
		for path := range strings.SplitSeq(paths, "|") {
			if value = strings.Join(pick(payload, strings.TrimSpace(path)), ", "); value != "" {
				break
			}
		}
		if value == "" {
			value, missing = "?", true
		}
		out.WriteString(value)
	}
}

// pick follows a dotted path of field names, list positions and "*" for every
// item of a list.
func pick(value any, path string) []string {
	if value == nil {
		return nil
	}
	if path == "" {
		return []string{show(value)}
	}
	step, rest, _ := strings.Cut(path, ".")
	var found []string
	switch value := value.(type) {
	case map[string]any:
		if dotted, ok := value[path]; ok { // a label such as "service.name"
			return pick(dotted, "")
		}
		return pick(value[step], rest)
	case []any:
		for i, item := range value {
			if step == "*" || step == strconv.Itoa(i) {
				found = append(found, pick(item, rest)...)
			}
		}
	}
	return found
}

// show gives a string as it is, and anything else as JSON.
func show(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSpace(out.String())
}
