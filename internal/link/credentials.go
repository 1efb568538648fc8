package link

import (
	"context"
	"time"
)

// Approvals is the part of a [Runner] that holds requests back for a person.
// The version of [State] changes whenever Asks or Leaks would answer differently.
type Approvals interface {
	// Asks returns everything that waits for approval, oldest first. An ask
	// leaves the list when it is answered, expires or loses its holder.
	Asks(ctx context.Context) ([]Ask, error)
	// Answer decides an ask. A repeat gives the same receipt.
	Answer(ctx context.Context, answer Answer) (Receipt, error)
	// MarkOutside makes each later use of a credential by a Worker need
	// approval, in its running jobs too. Nothing takes the mark away.
	MarkOutside(ctx context.Context, worker string) error
	// HasReadOutside reports whether a process of a Worker has read outside content
	// by now. Unlike [JobState.Outside], it covers those in the background.
	HasReadOutside(ctx context.Context, worker string) (bool, error)
	// Retire ends a Worker's placeholders, asks and processes. A later job of the same
	// Worker gets new ones. An unknown Worker is no error.
	Retire(ctx context.Context, worker string) error

	// AllowedHosts returns those that were approved with [Always].
	AllowedHosts(ctx context.Context) ([]string, error)
	// ForgetHost takes such an approval back.
	ForgetHost(ctx context.Context, host string) error

	// Audit reads the log of the broker's decisions.
	Audit(ctx context.Context, req AuditRequest) (AuditPage, error)
	// Decisions counts them by name, since the broker started.
	Decisions(ctx context.Context) (map[string]int64, error)
	// Leaks returns the keys that were lately scrubbed from job output and file
	// reads, each once. It is a snapshot: the hub knows which it has told of.
	Leaks(ctx context.Context) ([]Leak, error)
}

// An AskKind says what an [Ask] is about.
type AskKind string

// What a runner asks about.
const (
	// AskCredential is one request that would use a credential.
	AskCredential AskKind = "credential"
	// AskHost is a connection to an unlisted host. Only here do scopes apply.
	AskHost AskKind = "host"
	// AskJob is a named job with ask = true. [State] lists it as queued. An
	// approval starts it; a denial or expiry ends it as cancelled.
	AskJob AskKind = "job"
)

// Scoped reports whether an approval can reach further than [Once].
func (k AskKind) Scoped() bool { return k == AskHost }

// An Ask is one exact request that waits for approval.
type Ask struct {
	// Fingerprint stays the same through retries and restarts until its answer
	// is used up. The same request then gets a new one.
	Fingerprint string  `json:"fingerprint"`
	Kind        AskKind `json:"kind"`
	// Worker is empty for a job that no Worker started; Job is then set. A
	// Worker's jobs share one lease, so Job may be empty beside a Worker.
	Worker     string `json:"worker,omitempty"`
	Job        string `json:"job,omitempty"`
	Credential string `json:"credential,omitempty"`
	Host       string `json:"host,omitempty"`
	// Line says what is asked, for people. It is redacted.
	Line string `json:"line"`
	// Group is the same for like requests of one holder. It may be empty.
	Group string `json:"group,omitempty"`
	// Scope is how far a plain yes reaches, as Line tells the approver.
	Scope   Scope     `json:"scope,omitempty"`
	Expires time.Time `json:"expires"`
}

// A Scope is how far an approval reaches.
type Scope string

// The scopes. An empty one means Once.
const (
	Once      Scope = "once"
	ForWorker Scope = "worker"
	Always    Scope = "always"
)

// An Answer is a person's decision on an [Ask].
type Answer struct {
	Fingerprint string `json:"fingerprint"`
	Approve     bool   `json:"approve"`
	Scope       Scope  `json:"scope,omitempty"`
}

// A Receipt says what became of an [Answer].
type Receipt struct {
	// Late means that no request was waiting, so its sender must try again. The
	// answer to an [AskJob] is never late.
	Late bool `json:"late,omitempty"`
	// Gone means that the runner no longer knows the ask, so the answer did nothing.
	Gone bool `json:"gone,omitempty"`
}

// An AuditRequest asks for up to Limit records (500 at most) from Cursor on. An
// empty cursor is the oldest record that is kept.
type AuditRequest struct {
	Cursor string `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// An AuditPage is a run of records, oldest first.
type AuditPage struct {
	Items      []AuditRecord `json:"items"`
	NextCursor string        `json:"next_cursor"`
	HasMore    bool          `json:"has_more"`
}

// An AuditRecord is one decision. It names a credential and never holds one.
type AuditRecord struct {
	Time       time.Time `json:"time"`
	Decision   string    `json:"decision" doc:"allowed, refused, asked, approved or denied."`
	Holder     string    `json:"holder,omitempty" doc:"The ID of a Worker or a job."`
	Credential string    `json:"credential,omitempty"`
	Method     string    `json:"method,omitempty"`
	Host       string    `json:"host,omitempty"`
	Path       string    `json:"path,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Ask        string    `json:"ask,omitempty" doc:"The fingerprint of the approval that the record is about."`
}

// A Leak is a key that the scrubber is certain of, and that its owner should rotate.
type Leak struct {
	// Name is the secret's or the pattern's, and Fingerprint tells two values apart.
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
	// Where completes "A key showed up in …" and names records by ID alone, as
	// in "the output of job_…" or "a file that wkr_… read".
	Where string `json:"where"`
}

func (r Remote) Asks(ctx context.Context) ([]Ask, error) { return ask[[]Ask](ctx, r, "Asks", nil) }

func (r Remote) Answer(ctx context.Context, answer Answer) (Receipt, error) {
	return ask[Receipt](ctx, r, "Answer", answer)
}

func (r Remote) MarkOutside(ctx context.Context, worker string) error {
	return tell(ctx, r, "MarkOutside", worker)
}

func (r Remote) HasReadOutside(ctx context.Context, worker string) (bool, error) {
	return ask[bool](ctx, r, "HasReadOutside", worker)
}

func (r Remote) Retire(ctx context.Context, worker string) error {
	return tell(ctx, r, "Retire", worker)
}

func (r Remote) AllowedHosts(ctx context.Context) ([]string, error) {
	return ask[[]string](ctx, r, "AllowedHosts", nil)
}

func (r Remote) ForgetHost(ctx context.Context, host string) error {
	return tell(ctx, r, "ForgetHost", host)
}

func (r Remote) Audit(ctx context.Context, req AuditRequest) (AuditPage, error) {
	return ask[AuditPage](ctx, r, "Audit", req)
}

func (r Remote) Decisions(ctx context.Context) (map[string]int64, error) {
	return ask[map[string]int64](ctx, r, "Decisions", nil)
}

func (r Remote) Leaks(ctx context.Context) ([]Leak, error) { return ask[[]Leak](ctx, r, "Leaks", nil) }
