package model

// A Restater is a [Client] whose servers want their reasoning back even with a turn that Earshot has changed.
type Restater interface {
	// Restate returns a turn with its Raw made to match its Text and Calls.
	Restate(turn Message) Message
}

// Restate returns one of the model's turns with another text and other calls.
func (m Model) Restate(turn Message, text string, calls []ToolCall) Message {
	turn.Text, turn.Calls = text, calls
	if m.Restater != nil {
		return m.Restater.Restate(turn)
	}
	turn.Raw = nil
	return turn
}
