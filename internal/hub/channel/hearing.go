package channel

// A Hearing says how the events of a code host reach Earshot.
type Hearing struct {
	// Source is the channel's name.
	Source string
	// Webhook says that deliveries are taken, from whichever repository sends them.
	Webhook bool
	// Polled are the repositories that are asked for their events.
	Polled []string
}
