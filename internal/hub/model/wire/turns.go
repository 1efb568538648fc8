package wire

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/record"
)

const (
	noOutput = "(no output)"
	noResult = "This call was interrupted, and its outcome is unknown."
	goOn     = "Continue."
	// maxName is the shortest limit that any format puts on a name or an ID.
	maxName = 64
)

// CacheMarker asks Claude to cache the prompt up to the block that has it.
var CacheMarker = json.RawMessage(`{"type":"ephemeral"}`)

// Turns returns the conversation in a shape that every provider accepts. It
// starts and ends with the user, no turn or result is empty, and each call has
// one result in the very next turn. A turn's shape depends only on the turns
// before it, so a longer conversation extends a shorter one.
func Turns(messages []model.Message) []model.Message {
	turns := make([]model.Message, 0, len(messages)+1)
	var open []model.ToolCall
	usersTurn := true
	user := func(message model.Message) {
		turns = append(turns, userTurn(message, open))
		open, usersTurn = nil, false
	}
	for _, message := range messages {
		if Blank(message.Text) {
			message.Text = ""
		}
		if message.Role != model.Assistant {
			if message.Text != "" || len(message.Results) > 0 || len(message.Pictures) > 0 {
				user(message)
			}
			continue
		}
		// Even an empty turn was the answer to a request, which ended like this.
		if usersTurn {
			user(model.Message{})
		}
		if !Empty(message) {
			turns = append(turns, message)
			open, usersTurn = message.Calls, true
		}
	}
	if usersTurn {
		user(model.Message{})
	}
	return turns
}

// userTurn answers the open calls. A result that no call waits for becomes text.
func userTurn(message model.Message, open []model.ToolCall) model.Message {
	turn := model.Message{Role: model.User}
	rest := slices.Clone(message.Results)
	for _, call := range open {
		result := model.ToolResult{CallID: call.ID, Text: noResult, IsError: true}
		if i := slices.IndexFunc(rest, func(r model.ToolResult) bool { return r.CallID == call.ID }); i >= 0 {
			result = rest[i]
			rest = slices.Delete(rest, i, i+1)
		}
		if Blank(result.Text) {
			result.Text = noOutput
		}
		turn.Results = append(turn.Results, result)
	}
	for _, late := range rest {
		turn.Text += "Result of the earlier call " + late.CallID + ":\n" + ResultText(late) + "\n\n"
		turn.Pictures = append(turn.Pictures, late.Pictures...)
	}
	turn.Pictures = append(turn.Pictures, message.Pictures...)
	if turn.Text += message.Text; turn.Text == "" && len(open) == 0 && len(turn.Pictures) == 0 {
		turn.Text = goOn
	}
	return turn
}

// Parts writes a text, if there is one, and then each picture after its label.
func Parts[P any](text string, pictures []model.Picture, textPart func(string) P, picturePart func(model.Picture) P) (parts []P) {
	if text != "" {
		parts = append(parts, textPart(text))
	}
	for _, picture := range pictures {
		// Some servers join the parts with nothing between them.
		parts = append(parts, textPart("\n["+picture.Label+"]\n"), picturePart(picture))
	}
	return parts
}

// Blank reports whether text is only white space, which providers refuse.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// Empty reports whether an assistant turn is left off the wire.
func Empty(message model.Message) bool { return Blank(message.Text) && len(message.Calls) == 0 }

// ResultText is a result for a format that has no mark for errors.
func ResultText(result model.ToolResult) string {
	if result.IsError {
		return "Error: " + result.Text
	}
	return result.Text
}

// Arguments is what goes back in the history for a call's arguments. Servers
// parse them again, so anything but a JSON object becomes an empty one.
func Arguments(text string) string {
	var fields map[string]any
	if json.Unmarshal([]byte(text), &fields) != nil || fields == nil {
		return "{}"
	}
	if strings.Contains(text, `\ud`) || strings.Contains(text, `\uD`) {
		// Half a surrogate pair passes here and is refused there. Decoding mended it.
		return string(JSON(fields))
	}
	return text
}

// Identifier fits a tool's name or a call's ID to what every provider takes.
func Identifier(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, text)
	return cmp.Or(record.Head(text, maxName), "unnamed")
}

// Schema is a tool's schema, or that of a tool with no arguments.
func Schema(tool model.Tool) json.RawMessage {
	if len(tool.Schema) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Schema
}

// CallIDs holds the IDs of a conversation's calls.
type CallIDs map[string]bool

// UsedIDs collects the IDs in messages.
func UsedIDs(messages []model.Message) CallIDs {
	used := CallIDs{}
	for _, message := range messages {
		for _, call := range message.Calls {
			used[call.ID] = true
		}
	}
	return used
}

// NewCall makes the call that a provider streamed. It keeps the provider's ID
// unless that is missing or taken: some servers count from zero in every turn.
func (used CallIDs) NewCall(id, name, arguments string) model.ToolCall {
	if Blank(id) || used[id] || id != record.Storable(id) {
		id = "call_" + rand.Text()
	}
	used[id] = true
	if Blank(arguments) {
		arguments = "{}"
	}
	return model.ToolCall{ID: id, Name: name, Arguments: arguments}
}
