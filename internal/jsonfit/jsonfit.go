// Package jsonfit mends the slips of type that models make in a tool's arguments.
//
// Small models, and servers that read calls out of XML, send every value as a string.
// Only a value that its schema would refuse is changed, and only where its meaning is plain.
package jsonfit

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// maxDepth bounds the work on a value, which may nest as deeply as a schema that refers to itself.
const maxDepth = 32

// Fit returns value as its JSON Schema asks for it. What needs no change, or cannot be mended, comes back byte for byte.
func Fit(schema, value json.RawMessage) json.RawMessage {
	var root any
	if json.Unmarshal(schema, &root) != nil || !json.Valid(value) {
		return value
	}
	return choicesOf(root, root).fit(root, value, maxDepth)
}

func (c choices) fit(root any, value json.RawMessage, depth int) json.RawMessage {
	if depth == 0 || len(c) == 0 {
		return value
	}
	if !c.allow(kindOf(value)) {
		value = c.convert(value)
	}
	switch kindOf(value) {
	case "object":
		return c.fitFields(root, value, depth)
	case "array":
		return c.fitItems(root, value, depth)
	}
	return value
}

// Chat templates print values as Python does, and models copy that.
var python = map[string]string{"True": "true", "False": "false", "None": "null"}

// spelled returns the value that a string spells out, or nil.
func spelled(value json.RawMessage) json.RawMessage {
	var text string
	if kindOf(value) != "string" || json.Unmarshal(value, &text) != nil {
		return nil
	}
	if text = strings.TrimSpace(text); python[text] != "" {
		text = python[text]
	}
	if !json.Valid([]byte(text)) {
		return nil
	}
	return json.RawMessage(text)
}

// convert returns a value of a kind that is not allowed as one that is, if it can.
func (c choices) convert(value json.RawMessage) json.RawMessage {
	meant := spelled(value)
	if meant == nil {
		meant = value
	}
	whole, fraction, _ := bytes.Cut(meant, []byte("."))
	switch kind := kindOf(meant); {
	case c.allow(kind):
		return meant
	case kind == "number" && c.allow("integer") && len(fraction) > 0 && len(bytes.Trim(fraction, "0")) == 0:
		return whole
	case (kind == "number" || kind == "integer") && c.allow("string"):
		return encode(string(meant))
	case kind == "object" && c.listOf("object"):
		return encode([]json.RawMessage{meant})
	case kindOf(value) == "string" && kind != "null" && string(value) != `""` && !looksLikeList(value) && c.listOf("string"):
		return encode([]json.RawMessage{value})
	}
	return value
}

// looksLikeList finds a string that holds a list which is broken, or in Python's quotes. It was not meant as one item.
func looksLikeList(value json.RawMessage) bool {
	return bytes.HasPrefix(value, []byte(`"['`)) || bytes.HasPrefix(value, []byte(`"[\"`))
}

func (c choices) fitFields(root any, value json.RawMessage, depth int) json.RawMessage {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(value, &fields) // It is an object.
	given := maps.Clone(fields)
	for name, each := range given {
		field := c.field(root, name)
		fields[name] = field.fit(root, each, depth-1)
		// Where neither a string nor null may stand, "null" means that the field is not given.
		if string(spelled(fields[name])) == "null" && !field.allow("string") {
			delete(fields, name)
		}
	}
	if maps.EqualFunc(fields, given, same) {
		return value
	}
	return encode(fields)
}

func (c choices) fitItems(root any, value json.RawMessage, depth int) json.RawMessage {
	var items []json.RawMessage
	_ = json.Unmarshal(value, &items) // It is a list.
	given := slices.Clone(items)
	for i, each := range given {
		items[i] = c.item(root, i).fit(root, each, depth-1)
	}
	if slices.EqualFunc(items, given, same) {
		return value
	}
	return encode(items)
}

func same(a, b json.RawMessage) bool { return bytes.Equal(a, b) }

func encode(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It is made of valid JSON.
	return bytes.TrimSpace(text.Bytes())
}

// kindOf names the type of valid JSON as a schema does.
func kindOf(value json.RawMessage) string {
	switch bytes.TrimSpace(value)[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	if bytes.ContainsAny(value, ".eE") {
		return "number"
	}
	return "integer"
}
