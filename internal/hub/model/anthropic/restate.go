package anthropic

import (
	"encoding/json"
	"slices"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
)

// Restate implements [model.Restater].
func (c *Client) Restate(turn model.Message) model.Message {
	var kept, fresh []wire.Object
	_ = json.Unmarshal(wire.JSON(wire.Kept(turn, Format)), &kept) // Blocks are objects.
	turn.Raw = nil
	_ = json.Unmarshal(wire.JSON(assistant(turn)), &fresh)
	kept = slices.DeleteFunc(kept, func(b wire.Object) bool { return b.Text("type") == "text" || b.Text("type") == "tool_use" })
	return wire.Keep(turn, Format, append(kept, fresh...)...)
}
