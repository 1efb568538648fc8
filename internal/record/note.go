package record

import "time"

// A NoteState says whether a Note is in force.
type NoteState string

// Only an active Note is shown to agents.
const (
	NoteActive   NoteState = "active"
	NoteProposed NoteState = "proposed" // waits for the owner
	NoteReplaced NoteState = "replaced"
	NoteRemoved  NoteState = "removed"
)

// A Note is a standing fact or instruction.
type Note struct {
	ID      string    `json:"id"`
	Text    string    `json:"text"`
	State   NoteState `json:"state" enum:"active,proposed,replaced,removed"`
	Doubt   string    `json:"doubt,omitempty" doc:"Why a proposed Note waits for the owner."`
	Outside bool      `json:"outside" doc:"Its writer had read the words of someone who is not trusted."`
	Author  string    `json:"author" doc:"The person, Worker or Router that wrote it."`
	Cites   []string  `json:"cites" doc:"The IDs that it came from."`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`

	PrivateTo string `json:"private_to,omitempty" doc:"The only person, or private channel, that may read it."`
}
