package openai

import (
	"bytes"
	"encoding/json"
	"strings"

	"earshot/internal/hub/model/wire"
)

// content is a string or, from Mistral and some gateways, a list of parts.
type content struct{ text, thinking, refusal string }

// UnmarshalJSON skips parts of other kinds, such as references.
func (c *content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &c.text) == nil {
		return nil
	}
	parts := make([]wire.Object, 1)
	if json.Unmarshal(data, &parts[0]) != nil {
		_ = json.Unmarshal(data, &parts)
	}
	for _, part := range parts {
		switch part.Text("type") {
		case "text", "output_text", "":
			c.text += part.Text("text")
		case "refusal":
			c.refusal += part.Text("refusal")
		case "thinking":
			c.thinking += textOf(part["thinking"])
		case "reasoning":
			c.thinking += textOf(part["summary"]) + part.Text("text")
		}
	}
	return nil
}

// textOf reads a string, or the texts in a list of parts.
func textOf(data json.RawMessage) (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &text) != nil && json.Unmarshal(data, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}

// reasoning gathers a model's thoughts under each name that servers give them.
type reasoning struct {
	plain, content, thinking strings.Builder
	details                  []*detail
	extra                    wire.Object
}

func (r *reasoning) extend(d delta) (grew int) {
	r.plain.WriteString(d.Reasoning)
	r.content.WriteString(d.ReasoningContent)
	r.thinking.WriteString(d.Content.thinking)
	if d.ExtraContent != nil {
		r.extra = d.ExtraContent
	}
	for _, fragment := range d.ReasoningDetails {
		if len(r.details) == 0 || !r.details[len(r.details)-1].goesOnIn(fragment) {
			r.details, grew = append(r.details, &detail{fields: wire.Object{}}), grew+wire.PartCost
		}
		grew += r.details[len(r.details)-1].extend(fragment)
	}
	return grew + len(d.Reasoning) + len(d.ReasoningContent) + len(d.Content.thinking)
}

// addTo puts them in the message that goes back.
func (r *reasoning) addTo(message wire.Object, text string) {
	if r.plain.Len() > 0 {
		message["reasoning"] = wire.JSON(r.plain.String())
	}
	if r.content.Len() > 0 {
		message["reasoning_content"] = wire.JSON(r.content.String())
	}
	if r.thinking.Len() > 0 {
		thought := wire.Object{"type": wire.JSON("thinking"), "thinking": wire.JSON(parts(r.thinking.String(), nil))}
		message["content"] = afterThought(thought, text)
	}
	if r.extra != nil {
		message["extra_content"] = wire.JSON(r.extra)
	}
	var blocks []wire.Object
	for _, d := range r.details {
		blocks = append(blocks, d.whole())
	}
	if blocks != nil {
		message["reasoning_details"] = wire.JSON(blocks)
	}
}

func afterThought(thought wire.Object, text string) json.RawMessage {
	if wire.Blank(text) {
		return wire.JSON([]any{thought})
	}
	return wire.JSON([]any{thought, part{Type: "text", Text: text}})
}

// A detail is a block of OpenRouter's reasoning_details. Its words come in
// fragments, and the last has a signature that holds only for all of them together.
type detail struct {
	fields wire.Object
	words  strings.Builder
}

// wordsField names the field that is streamed, for the kinds that have one.
func wordsField(block wire.Object) string {
	switch block.Text("type") {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}

func unset(value json.RawMessage) bool {
	return value == nil || string(value) == "null" || string(value) == `""`
}

func (d *detail) goesOnIn(fragment wire.Object) bool {
	field := wordsField(d.fields)
	for _, name := range []string{"type", "index", "id", "signature"} {
		if !unset(d.fields[name]) && !unset(fragment[name]) && !bytes.Equal(d.fields[name], fragment[name]) {
			return false
		}
	}
	// Several blocks may share an index.
	signed := !unset(d.fields["signature"]) && d.words.Len() > 0
	return field != "" && (!signed || !unset(fragment["signature"]) || fragment.Text(field) == "")
}

func (d *detail) extend(fragment wire.Object) (grew int) {
	field := wordsField(fragment)
	for name, value := range fragment {
		if name != field && unset(d.fields[name]) && !bytes.Equal(d.fields[name], value) {
			d.fields[name], grew = value, grew+len(name)+len(value)
		}
	}
	written, _ := d.words.WriteString(fragment.Text(field))
	return grew + written
}

func (d *detail) whole() wire.Object {
	if field := wordsField(d.fields); field != "" {
		d.fields[field] = wire.JSON(d.words.String())
	}
	return d.fields
}
