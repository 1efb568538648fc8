package wire

import (
	"encoding/json"

	"earshot/internal/hub/model"
)

const rawVersion = 1

// raw is the stored form of [model.Message.Raw].
type raw struct {
	Version int    `json:"version"`
	Format  string `json:"format"`
	// Parts are the blocks, items or message, ready to be sent back.
	Parts []json.RawMessage `json:"parts"`
}

// Keep returns message with the provider's own parts attached. An empty turn
// keeps nothing: its reasoning could never be sent back.
func Keep(message model.Message, format string, parts ...Object) model.Message {
	if Empty(message) {
		return model.Message{Role: model.Assistant}
	}
	kept := raw{Version: rawVersion, Format: format}
	for _, part := range parts {
		kept.Parts = append(kept.Parts, JSON(part))
	}
	message.Role, message.Raw = model.Assistant, JSON(kept)
	return message
}

// Kept returns the parts that [Keep] attached, or nil if they are in another
// format or there are none.
func Kept(message model.Message, format string) []any {
	var kept raw
	if json.Unmarshal(message.Raw, &kept) != nil || kept.Version != rawVersion || kept.Format != format {
		return nil
	}
	var parts []any
	for _, part := range kept.Parts {
		parts = append(parts, part)
	}
	return parts
}

// An Object is a provider's JSON object, with the fields that we do not know.
type Object map[string]json.RawMessage

// Text returns a field that is a string, or "".
func (o Object) Text(field string) string {
	var text string
	_ = json.Unmarshal(o[field], &text)
	return text
}

// JSON marshals a value made of strings and of JSON that was already checked.
func JSON(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
