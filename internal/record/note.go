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
	NoteGranted  NoteState = "granted" // a request that has ended another Note
)

// A Note is a standing fact or instruction or, with a Workspace, a lesson: a hint for the Workers there.
type Note struct {
	ID      string    `json:"id"`
	Text    string    `json:"text"`
	State   NoteState `json:"state" enum:"active,proposed,replaced,removed,granted"`
	Doubt   string    `json:"doubt,omitempty" doc:"Why a proposed Note waits for the owner."`
	Outside bool      `json:"outside" doc:"Its writer had read the words of someone who is not trusted."`
	Author  string    `json:"author" doc:"The person, Worker or Router that wrote it."`
	Cites   []string  `json:"cites" doc:"The IDs that it came from."`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`

	PrivateTo string `json:"private_to,omitempty" doc:"The only person, or private channel, that may read it."`

	Person    string `json:"person,omitempty" doc:"Whose words it has. Empty for an agent's."`
	Workspace string `json:"workspace,omitempty" doc:"The name of a lesson's workspace. A Note has none."`
	Scope     string `json:"scope,omitempty" doc:"What tells that workspace from others: its repository, or else its runner and folder."`
	Ends      string `json:"ends,omitempty" doc:"If set, this is only a request to end that Note or lesson."`
	Was       string `json:"was,omitempty" doc:"In the answer to a change: the other person whose Note it ended, replaced or rewrote."`
}

// IsLesson reports whether it is a lesson, or a request to end one.
func (n Note) IsLesson() bool { return n.Scope != "" }

// Kind is what people call it.
func (n Note) Kind() string {
	switch {
	case n.Ends != "":
		return "request to end " + n.Ends
	case n.IsLesson():
		return "lesson for " + n.Scope
	}
	return "Note"
}
