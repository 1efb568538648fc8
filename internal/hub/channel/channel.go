// Package channel is what the hub asks of a service such as GitHub or Slack.
//
// A channel is one sub-package that implements any of [Hook], [Listener] and
// [Sender], describes itself in a [Definition], and reaches the hub through
// [Hub] alone. It keeps nothing in memory that a restart would miss.
package channel

import (
	"context"
	"errors"
	"net/http"
	"time"

	"earshot/internal/record"
)

// Hub is what a channel may ask of the hub.
type Hub interface {
	// Submit returns once the event is durable. Acknowledge only after that.
	Submit(ctx context.Context, event Event) (Receipt, error)
	// Seen reports whether an event with this Source and Key is stored.
	Seen(ctx context.Context, source, key string) (bool, error)
	// Knows reports whether a Thread has this key.
	Knows(ctx context.Context, threadKey string) (bool, error)
	// Awaits reports whether a watch waits for a kind in a repository, which makes it worth a look-up.
	Awaits(ctx context.Context, repo string, kind record.Kind) (bool, error)
	// SharedKeys returns the keys of the shared Threads that begin with a prefix.
	SharedKeys(ctx context.Context, prefix string) ([]string, error)
	// Seclude makes what is stored of a room private to it. It is safe to repeat.
	Seclude(ctx context.Context, s Seclusion) error
	// Trusts reports whether configuration lists this handle for the source.
	Trusts(source, author string) bool
	// Name returns the name under [people] of whoever has this handle, and else the handle.
	Name(source, handle string) string
	// Redact hides secrets. Submit does so too, but cannot know a secret that was
	// cut in two, so call this on any text before cutting it.
	Redact(text []byte) []byte
	// Warn tells the owner, once, of a lasting fault that the channel works
	// around. Everyone reads it, so it must quote nothing private.
	Warn(ctx context.Context, source string, fault error)

	// Load and Save keep a channel's cursors, under keys that start with its
	// name. Load gives "" for a key that was never saved.
	Load(ctx context.Context, key string) (string, error)
	Save(ctx context.Context, key, value string) error

	// Answer passes on a person's verdict on an approval. The hub refuses, with
	// an error to show them, unless the handle is an approver's.
	Answer(ctx context.Context, source, author, approvalID string, approve bool) error
}

// A Seclusion names what was stored as shared, and belongs to a [Thread.Room].
type Seclusion struct {
	// Room gets the Threads whose key is the same, or goes on from it with a colon.
	Room string
	// It also gets those events of the Thread StrayKey whose summary ends in StraySuffix.
	StrayKey, StraySuffix string
}

// A Receipt says where an event was stored.
type Receipt struct {
	ID       string `json:"id"`
	ThreadID string `json:"thread_id"`
	// Duplicate says that the event had been stored before.
	Duplicate bool `json:"-"`
	// Woke says that the event woke an agent, which may act on it.
	Woke bool `json:"-"`
}

// A Hook takes deliveries at /hooks/{name}.
type Hook interface {
	// Receive checks a delivery, submits its event and returns the JSON answer,
	// usually the [Receipt]. It wraps [ErrSignature] or [ErrMalformed] to refuse.
	Receive(ctx context.Context, header http.Header, body []byte) (answer any, err error)
}

// Why a [Hook] refuses a delivery.
var (
	ErrSignature = errors.New("bad signature")
	ErrMalformed = errors.New("malformed delivery")
)

// A Listener fetches events for itself, by polling or over a connection.
type Listener interface {
	// Listen first catches up on what was missed, then runs until ctx ends. The
	// hub runs it in one process at a time, and again, with back-off, on error.
	Listen(ctx context.Context) error
}

// A Sender carries replies out.
type Sender interface {
	// Send posts a message, in as many parts as the service needs. The outbox
	// retries after any error but a [Permanent] one.
	Send(ctx context.Context, message Message) (Sent, error)
}

// A Message is a reply on its way out.
type Message struct {
	// ID is the same on every try, so a service can be searched for it.
	ID string
	// To is the [Event.ReplyTo] that is being answered.
	To string
	// Text is Markdown that a model wrote. Mentions in it must notify nobody.
	Text string
	// Approval, if set, is the ID of the approval that the message asks for.
	Approval string
	// Opens says that it is a post in a place. Answers to it are heard under the keys that [Sent] claims.
	Opens bool
	// Queued is when the message entered the outbox.
	Queued time.Time
	// Retry says that an earlier try may have got through, wholly or in part.
	Retry bool
}

// Sent describes a posted message.
type Sent struct {
	// Claims lists Thread keys that now lead to the message's Thread, such as
	// the Message-ID of a mail.
	Claims []string
}

// Permanent is a failure that no retry mends. The owner is told of it.
type Permanent struct{ Err error }

func (p Permanent) Error() string { return p.Err.Error() }
func (p Permanent) Unwrap() error { return p.Err }

// RateLimited is a failure that names the time to wait.
type RateLimited struct{ Wait time.Duration }

func (r RateLimited) Error() string { return "rate limited for " + r.Wait.String() }

// Line folds a sender's text to one line of at most limit characters, and
// redacts it first.
func Line(hub Hub, text string, limit int) string {
	return record.Line(string(hub.Redact([]byte(text))), limit)
}
