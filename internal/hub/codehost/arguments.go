package codehost

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"earshot/internal/record"
)

// A shape is the part of a tool's schema that names its arguments.
type shape struct {
	Properties map[string]shape
	Items      *shape
}

// checkNames refuses an argument that a tool does not have. Most of these tools' arguments
// have a default, so to pass over a "number" or an "end_line" would be to act on the wrong thing.
func checkNames(schema json.RawMessage, arguments string) error {
	var s shape
	var given any
	_, _ = json.Unmarshal(schema, &s), json.Unmarshal([]byte(arguments), &given) // NewTool has read both.
	return s.check(given)
}

func (s shape) check(given any) error {
	if list, ok := given.([]any); ok && s.Items != nil {
		for _, each := range list {
			if err := s.Items.check(each); err != nil {
				return err
			}
		}
	}
	fields, _ := given.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		inner, known := s.Properties[name]
		if !known && fields[name] != nil {
			return record.Invalid("nothing was done: there is no argument %q; use: %s",
				record.Line(name, 40), strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", "))
		}
		if err := inner.check(fields[name]); err != nil {
			return err
		}
	}
	return nil
}
