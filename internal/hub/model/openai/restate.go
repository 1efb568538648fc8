package openai

import (
	"encoding/json"
	"maps"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
)

// Restate implements [model.Restater]. Calls that the server made out keep their form, as they may be signed.
func (c *Client) Restate(turn model.Message) model.Message {
	restated := c.assistant(turn, nil)
	for _, part := range wire.Kept(turn, Format) {
		var kept wire.Object
		_ = json.Unmarshal(wire.JSON(part), &kept) // It was kept as an object.
		var content []wire.Object
		if json.Unmarshal(kept["content"], &content) == nil && len(content) > 0 {
			// Mistral's reasoning is the first part.
			restated["content"] = afterThought(content[0], turn.Text)
		}
		delete(kept, "content")
		maps.Copy(restated, kept)
	}
	return wire.Keep(turn, Format, restated)
}
