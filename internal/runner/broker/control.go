package broker

import (
	"context"
	"errors"
	"time"

	"earshot/internal/link"
	"earshot/internal/redact"
)

// Errors that keep their identity across a control socket.
var (
	ErrNoLease  = errors.New("the broker has no lease for this holder")
	ErrNoAsk    = errors.New("the broker is not asking about this; it may have expired")
	ErrAnswered = errors.New("this was already answered differently")
)

// ErrAway means that the broker has stopped, or cannot be reached.
var ErrAway = errors.New("the broker is not running")

// Control is all that a runner can do with a broker. [Broker] and [Client]
// implement it. No call returns a secret's value or changes a rule, and each
// is safe to repeat.
type Control interface {
	// Describe says where the broker listens and what it holds.
	Describe(ctx context.Context) (Info, error)
	// Grant starts a holder's lease, or replaces its terms and renews it. The
	// placeholders stay the same until it is revoked.
	Grant(ctx context.Context, terms Terms) (Lease, error)
	// Renew extends a lease, even one that has run out, and returns its new end.
	Renew(ctx context.Context, holder string) (time.Time, error)
	// Revoke ends a lease, with its open connections and its asks.
	Revoke(ctx context.Context, holder string) error
	// MarkOutside makes each later use of a credential by holder need approval.
	// Nothing takes a Worker's mark away; any other holder's ends with its lease.
	MarkOutside(ctx context.Context, holder string) error

	// Exposed returns those of the holders that have read outside content or were
	// marked. Unlike [Snapshot.Outside], it knows a Worker whose lease was revoked.
	Exposed(ctx context.Context, holders []string) ([]string, error)
	// Watch returns a snapshot as soon as its version differs from since, and
	// after [WatchLimit] in any case. With an empty since it answers at once.
	Watch(ctx context.Context, since string) (Snapshot, error)
	// Answer decides an ask. It reports whether the answer is late: no request
	// was waiting for it, so the holder must be told to try again.
	Answer(ctx context.Context, fingerprint string, approve bool, scope link.Scope) (late bool, err error)
	// ForgetHost takes back an answer of scope [link.Always].
	ForgetHost(ctx context.Context, host string) error

	// Traces says how to hide the broker's values without holding them. With wait,
	// it answers as soon as the version differs from since, or after [WatchLimit].
	Traces(ctx context.Context, since string, wait bool) (redact.Offer, error)
	// Audit reads the audit log from a cursor.
	Audit(ctx context.Context, cursor string, limit int) (link.AuditPage, error)
	// Counts returns how often each decision was made since the broker started.
	Counts(ctx context.Context) (map[string]int64, error)
}

// WatchLimit is the longest that [Control.Watch] waits for a change.
const WatchLimit = 25 * time.Second

// Info describes a broker.
type Info struct {
	// Address (host and port) and Socket are two ways to the same proxy.
	Address string `json:"address"`
	Socket  string `json:"socket"`
	// Bundle is a file of the system's roots and CA. It lies beside Socket, in a
	// folder that holds nothing else and so can be shown to a sandbox.
	Bundle string `json:"bundle"`
	// CA is the broker's root certificate, as PEM.
	CA string `json:"ca"`
	// Credentials has those that can be granted, by name.
	Credentials []link.Credential `json:"credentials"`
}

// A Snapshot is everything that waits for a person, and who has read outside content.
type Snapshot struct {
	// Version never repeats, across restarts too.
	Version string `json:"version"`
	// Asks come oldest first.
	Asks []Ask `json:"asks"`
	// Hosts are those that were allowed for [link.Always].
	Hosts []string `json:"hosts"`
	// Outside has, in order, the holders that have read outside content or were
	// marked, until their lease is revoked. A holder is here before it gets the
	// first byte of that content.
	Outside []string `json:"outside,omitempty"`
}

// An Ask is a request that needs approval.
type Ask struct {
	// Fingerprint is bound to the holder, credential, method, URL and body. It
	// stays the same through retries and restarts until the answer is used up;
	// the same request then gets a new one, so a repeated answer cannot approve it.
	Fingerprint string `json:"fingerprint"`
	Holder      string `json:"holder"`
	// Credential is empty if the ask is about an unlisted host.
	Credential string `json:"credential,omitempty"`
	Host       string `json:"host"`
	// Line says what is asked, for people. It is redacted.
	Line string `json:"line"`
	// Group is the same for like requests.
	Group string `json:"group"`
	// Scope is [link.ForWorker] if Line asks for the host, and empty if it asks for one request.
	Scope   link.Scope `json:"scope,omitempty"`
	Asked   time.Time  `json:"asked"`
	Expires time.Time  `json:"expires"`
}
