package channel

import "earshot/internal/record"

// An ItemChange is one label, assignee or reviewer that an issue or pull request has gained or lost.
type ItemChange struct {
	// At most one of these is set. A reviewer is neither.
	Label    string `json:"label,omitempty"`
	Assignee string `json:"assignee,omitempty"`
	Removed  bool   `json:"removed,omitempty"`
	// Task, if set, is what the change asks of Earshot. A Worker is given it with no Router call, so it has no sender's words.
	Task string `json:"task,omitempty"`
	// Withdraws has the kinds of the earlier changes whose Task is no longer wanted.
	Withdraws []record.Kind `json:"withdraws,omitempty"`
}
