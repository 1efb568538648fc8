package forge

import (
	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// KindEcho is our own comment, come back as an event.
const KindEcho record.Kind = "echo"

// A Remark is what decides how much attention a piece of writing gets.
type Remark struct {
	// Echo says that Earshot wrote it, and Self that it came from our login.
	Echo, Self bool
	Bot        bool
	Mentioned  bool
	// Quiet, if set, is why it wakes nobody unless it mentions us.
	Quiet string
}

// SetGate sets the gate of a comment, a review or a new issue.
func (m *Memory) SetGate(event *channel.Event, r Remark) {
	switch {
	case r.Echo || r.Self && r.Bot:
		event.Kind, event.Gate, event.Why = KindEcho, record.StoreOnly, "our own comment"
		event.Text, event.Body, event.Echo = "", nil, true
		if r.Self {
			event.Trust = channel.Trusted
		}
	case r.Bot:
		// Two agents would answer each other for ever.
		event.Gate, event.Why = record.Tell, "a bot wrote"
	case r.Mentioned:
		event.Gate, event.Why = record.Wake, "a person mentioned Earshot"
	case r.Quiet != "":
		event.Gate, event.Why = record.Tell, r.Quiet
	default:
		event.Gate, event.Why = record.Wake, "a person wrote"
	}
}
