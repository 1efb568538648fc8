package record

import (
	"cmp"
	"strings"
	"time"
)

// A Kind says what sort of thing a Trigger records. Channels add their own,
// such as "pr_opened".
type Kind string

// Kinds that the hub acts on.
const (
	KindMessage     Kind = "message" // a person wrote: chat, comment, review or mail
	KindReply       Kind = "reply"
	KindReport      Kind = "report"
	KindNotice      Kind = "notice" // code, not a model, tells a person something
	KindCIFailed    Kind = "ci_failed"
	KindCIPassed    Kind = "ci_passed"
	KindJobDone     Kind = "job_done"
	KindJobFailed   Kind = "job_failed"
	KindJobTimedOut Kind = "job_timed_out"
)

// Kinds of what a Worker and the parts that it has delegated to say to each other.
const (
	KindTask         Kind = "task"
	KindPartProgress Kind = "part_progress"
	KindPartReport   Kind = "part_report"
)

// InTree reports whether the Trigger is from a Worker to its part or its parent.
func (k Kind) InTree() bool { return k == KindTask || k == KindPartProgress || k == KindPartReport }

// FromJob reports whether the Trigger marks the end of a job.
func (k Kind) FromJob() bool {
	return k == KindJobDone || k == KindJobFailed || k == KindJobTimedOut
}

// A Gate is how much attention a Trigger gets.
type Gate string

// The gate's three outcomes.
const (
	Wake      Gate = "wake"  // an agent is called
	Tell      Gate = "tell"  // rides along with the next batch
	StoreOnly Gate = "store" // found by recall and search alone
)

// An Address says where a reply goes. The zero Address is the Thread itself,
// which API clients read.
type Address struct {
	Channel string `json:"channel,omitempty"`
	// To means something only to that channel. It is stored, so a channel must
	// keep reading the forms that it once wrote.
	To string `json:"to,omitempty"`
}

// A Trigger is one thing that happened in a Thread. It never changes, unless
// it is forgotten or its body shrinks.
type Trigger struct {
	ID       string    `json:"id"`
	ThreadID string    `json:"thread_id"`
	Seq      int64     `json:"seq" doc:"Its position in the Thread, from 1."`
	Kind     Kind      `json:"kind"`
	Source   string    `json:"source" doc:"The channel that it came by."`
	Author   string    `json:"author"`
	Person   string    `json:"person,omitempty" doc:"The author's name under [people], if they have one."`
	Outside  bool      `json:"outside" doc:"It came from someone who is not trusted."`
	Summary  string    `json:"summary"`
	Text     string    `json:"text" doc:"What was said, up to 16 KiB, without any attached log or payload."`
	TextSize int64     `json:"text_size"`
	BodySize int64     `json:"body_size"`
	URL      string    `json:"url,omitempty"`
	Commit   string    `json:"commit,omitempty"`
	Time     time.Time `json:"time"`

	Gate       Gate   `json:"gate"`
	GateReason string `json:"gate_reason"`
	Forgotten  bool   `json:"forgotten,omitempty"`

	SecondHand bool `json:"second_hand,omitempty" doc:"It has the words of an agent that had read outside content."`

	Workspace string `json:"workspace,omitempty" doc:"Where its sender wants the work done."`

	DeliverTo string `json:"deliver_to,omitempty" doc:"The place that its answer goes to."`

	Shrunk *time.Time `json:"shrunk,omitempty" doc:"When keep_bodies dropped all of its body but a digest. body_size stays as it was."`

	ReplyTo   Address `json:"-"`
	PrivateTo string  `json:"-"`
	// Attached says that the body is more than the text.
	Attached bool `json:"-"`
}

// Sender is the one name by which its author appears, on whichever channel they wrote.
func (t Trigger) Sender() string { return cmp.Or(t.Person, t.Author) }

// Headline is its summary, with a person's name where a channel began it with their handle.
func (t Trigger) Headline() string {
	if did, ok := strings.CutPrefix(t.Summary, t.Author+" "); ok {
		return t.Sender() + " " + did
	}
	return t.Summary
}

// A Thread is the ordered Triggers of one pull request, topic or mail chain.
type Thread struct {
	ID      string   `json:"id"`
	Key     string   `json:"key"`
	Title   string   `json:"title"`
	Workers []string `json:"workers" doc:"The Workers that follow it."`
	Owner   string   `json:"owner,omitempty" doc:"The Worker that its events go straight to."`
	// General conversations have no owner: the next message may be about anything.
	General   bool      `json:"general"`
	PrivateTo string    `json:"private_to,omitempty" doc:"The only person, or private channel, that may read it."`
	Repo      string    `json:"repo,omitempty"`
	Branch    string    `json:"branch,omitempty"`
	Base      string    `json:"base,omitempty" doc:"The branch that its pull request goes into."`
	Head      string    `json:"head,omitempty" doc:"The newest commit known for it."`
	Outside   bool      `json:"outside" doc:"Its title or code came from someone who is not trusted."`
	Closed    bool      `json:"closed"`
	Triggers  int64     `json:"trigger_count"`
	Updated   time.Time `json:"updated"`
	Forgotten bool      `json:"forgotten,omitempty"`

	// SecondHand says that a marked Worker wrote its title.
	SecondHand bool `json:"-"`
	// Author wrote its title and code; empty until that is known.
	Author string `json:"-"`
	// Ref is the git ref that holds Head on the repository's host.
	Ref string `json:"-"`
}

// A Link leads from one record to another.
type Link struct {
	ID       string `json:"id"`
	Relation string `json:"relation"`
	Summary  string `json:"summary"`
}

// A Page is one stretch of a list. NextCursor is always set, so that a reader
// can come back for what is new.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more"`
}

// A Decision is what became of a Trigger that woke the Router.
type Decision struct {
	// Action is one of the Router's, or [Undecided] or [SetAside].
	Action string `json:"action"`
	Worker string `json:"worker,omitempty"`
	Step   string `json:"step,omitempty" doc:"The model call that decided."`
}

// Outcomes that code gives a Trigger when a model gave none.
const (
	Undecided = "undecided"
	SetAside  = "set_aside"
)

// An Event says that a record was made or changed.
type Event struct {
	Seq      int64  `json:"seq"`
	ID       string `json:"id"`
	ThreadID string `json:"thread_id,omitempty"`
}
