package digest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"earshot/internal/record"
)

const (
	// maxFacts is the bytes for a payload's fields, and maxFact those for one value.
	maxFacts, maxFact = 1500, 200
)

// wordFields are where code hosts put what a person wrote. GitHub's "from" is that before an edit.
var wordFields = []string{"body", "note", "title", "description", "message", "from", "previous", "current"}

// Payload digests a JSON object to "path: value" lines: its outermost fields, as
// far as there is room. With words, what people wrote in it is kept whole, at any
// depth. It reports false for anything but an object.
func Payload(data []byte, words bool) (string, bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // a 64-bit ID must keep its digits
	var top map[string]any
	if !json.Valid(data) || decoder.Decode(&top) != nil {
		return "", false
	}
	var facts, said strings.Builder
	// Breadth first, so that the room goes to what is outermost.
	for queue := fieldsOf("", top); len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		switch text, isText := f.value.(string); {
		case f.value == nil || isText && text == "":
		case isText && words && slices.Contains(wordFields, f.name):
			fmt.Fprintf(&said, "%s: %s\n", f.path, text)
		case isContainer(f.value):
			queue = append(queue, fieldsOf(f.path+".", f.value)...)
		case facts.Len() < maxFacts && !isAddress(f.name):
			fmt.Fprintf(&facts, "%s: %s\n", record.Line(f.path, maxFact), record.Line(fmt.Sprint(f.value), maxFact))
		}
	}
	return facts.String() + said.String(), true
}

// Strings yields the keys and texts of a JSON value, in order, as far as it is well formed.
func Strings(value io.Reader) iter.Seq[string] {
	return func(yield func(string) bool) {
		decoder := json.NewDecoder(value)
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if text, ok := token.(string); ok && !yield(text) {
				return
			}
		}
	}
}

type field struct {
	path, name string
	value      any
}

func fieldsOf(prefix string, container any) (fields []field) {
	// A path is cut short, as each of any number of fields below it has a copy.
	prefix = record.Tail(prefix, maxFact)
	switch container := container.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(container)) {
			fields = append(fields, field{prefix + name, name, container[name]})
		}
	case []any:
		for i, item := range container {
			fields = append(fields, field{fmt.Sprint(prefix, i), "", item})
		}
	}
	return fields
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// isAddress reports whether a field is one of the many for a host's API, which tell a reader nothing.
func isAddress(name string) bool {
	return name == "node_id" || strings.HasSuffix(name, "_url") && name != "html_url" && name != "web_url"
}
