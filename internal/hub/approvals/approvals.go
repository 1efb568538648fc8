// Package approvals holds requests back until a person has decided on them.
//
// The hub raises its own with [Request] and spends them with [Use]; a [Session]
// mirrors those of a runner. [Answer] is the only way to a verdict, and takes an
// authenticated approver: no tool leads to it, so no model can grant one.
//
// An approval is bound to one exact request. Like requests are asked as one
// question: an approval also shows, and its answer also decides, the like ones
// that were waiting before it. That list can only shrink, so an answer never
// covers a request that came after the approver looked, unless it opens a host.
package approvals

import (
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Topic is hinted when an approval is made or answered.
const Topic store.Topic = "approvals"

// A State is where an approval stands.
type State string

// An approval is pending, and then one of the others.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Denied   State = "denied"
	Expired  State = "expired"
)

// The kinds of ask that the hub itself raises.
const (
	Action link.AskKind = "action"
	// Plan asks for agreement to a Worker's plan, which a person can also give in a reply.
	Plan link.AskKind = "plan"
)

// An Approval is a request that needs, or has had, a person's verdict.
type Approval struct {
	ID       string       `json:"id"`
	State    State        `json:"state"`
	Kind     link.AskKind `json:"kind" doc:"credential, host, job, action or plan."`
	Summary  string       `json:"summary" doc:"All that an answer covers, one request to a line. Show it whole."`
	Requests []Item       `json:"requests" doc:"The same with IDs: the like requests that wait before this one, then this one."`
	Scopes   []link.Scope `json:"scopes" doc:"How far you can approve it."`
	// DefaultScope is fixed when the question is asked, since its words say what a yes covers.
	DefaultScope link.Scope `json:"default_scope" doc:"How far an approval that names no scope reaches."`

	WorkerID    string `json:"worker_id,omitempty"`
	JobID       string `json:"job_id,omitempty"`
	ThreadID    string `json:"thread_id,omitempty"`
	Runner      string `json:"runner,omitempty"`
	Fingerprint string `json:"fingerprint" doc:"Names the exact request, as the audit log does."`

	Scope      link.Scope `json:"scope,omitempty"`
	AnsweredBy string     `json:"answered_by,omitempty"`
	Created    time.Time  `json:"created"`
	Expires    time.Time  `json:"expires"`
	Answered   *time.Time `json:"answered,omitempty"`

	privateTo string
	// trigger is what a Router was dealing with when it asked.
	trigger string
	// place, if set, makes it a request to post trigger there, which a yes carries out.
	place string
	// ownRunner says that its runner is part of `earshot up`, and so the owner's.
	ownRunner bool
}

// An Item is one request in a question.
type Item struct {
	ID      string `json:"id"`
	Summary string `json:"summary"`
}

const columns = `a.id, a.state, a.kind, a.summary, a.worker_id, a.job_id, a.thread_id, a.runner, a.fingerprint,
	a.default_scope, a.scope, a.answered_by, a.created, a.expires, a.answered, a.private_to, a.trigger_id, a.place,
	EXISTS (SELECT 1 FROM runners r WHERE r.name = a.runner AND r.token = '')`

// scan reads an approval as it is alone, without the like requests.
func scan(row store.Row) (a Approval, err error) {
	err = row.Scan(&a.ID, &a.State, &a.Kind, &a.Summary, &a.WorkerID, &a.JobID, &a.ThreadID, &a.Runner, &a.Fingerprint,
		&a.DefaultScope, &a.Scope, &a.AnsweredBy, store.Time(&a.Created), store.Time(&a.Expires), store.MaybeTime(&a.Answered),
		&a.privateTo, &a.trigger, &a.place, &a.ownRunner)
	a.Requests, a.Scopes = []Item{{a.ID, a.Summary}}, []link.Scope{link.Once}
	if a.Kind.Scoped() {
		a.Scopes = append(a.Scopes, link.ForWorker)
	}
	return a, err
}

// isQuestion holds for a pending approval that no later one covers.
const isQuestion = `a.state = 'pending' AND NOT EXISTS (
	SELECT 1 FROM approvals later WHERE later.state = 'pending' AND later.bundle = a.bundle AND later.seq > a.seq)`

// covered returns the pending approvals that an answer to id decides, ending with id.
func covered(r store.Reader, id string) ([]Approval, error) {
	return store.All(r, scan, `SELECT `+columns+` FROM approvals asked JOIN approvals a ON a.bundle = asked.bundle AND a.seq <= asked.seq
		WHERE asked.id = $1 AND a.state = 'pending' ORDER BY a.seq`, id)
}

// ofSameHost is like [covered], for an answer that opens the host to later requests too.
func ofSameHost(r store.Reader, id string) ([]Approval, error) {
	return store.All(r, scan, `SELECT `+columns+` FROM approvals asked JOIN approvals a ON a.likeness = asked.likeness
		WHERE asked.id = $1 AND a.state = 'pending' ORDER BY a.id = asked.id, a.seq`, id)
}

// Outcome is the state, with how far the approval of a host reaches.
func (a Approval) Outcome() string { return string(a.State) + a.reach(a.Scope) }

func (a Approval) reach(scope link.Scope) string {
	if !a.Kind.Scoped() {
		return ""
	}
	return map[link.Scope]string{link.Once: " once", link.ForWorker: " for this task", link.Always: " for good"}[scope]
}

func withLikeRequests(r store.Reader, a Approval) (Approval, error) {
	if a.State != Pending {
		return a, nil
	}
	all, err := covered(r, a.ID)
	return a.covering(slices.DeleteFunc(all, func(like Approval) bool { return like.ID == a.ID })), err
}

func (a Approval) covering(like []Approval) Approval {
	var lines []string
	a.Requests = nil
	for _, each := range append(like, a) {
		a.Requests, lines = append(a.Requests, Item{each.ID, each.Summary}), append(lines, each.Summary)
	}
	a.Summary = strings.Join(lines, "\n")
	return a
}

func alone(r store.Reader, id string) (Approval, error) {
	a, err := store.One(r, scan, `SELECT `+columns+` FROM approvals a WHERE a.id = $1`, record.Storable(id))
	return a, store.Found(id, err)
}

// Get returns an approval, whoever may see it.
func Get(r store.Reader, id string) (Approval, error) {
	a, err := alone(r, id)
	if err != nil {
		return a, err
	}
	return withLikeRequests(r, a)
}

// Show returns an approval to someone. An approver sees the requests of private
// Workers too, since their owner may be no approver, but not their Threads.
func Show(r store.Reader, who access.Principal, id string) (Approval, error) {
	a, err := Get(r, id)
	if err == nil && !who.May(access.Approve) && !who.Viewer().Sees(a.privateTo) {
		return Approval{}, record.NotFound(id)
	}
	return a.seenBy(who), err
}

func (a Approval) seenBy(who access.Principal) Approval {
	if !who.Viewer().Sees(a.privateTo) {
		a.ThreadID = ""
	}
	if a.Kind.Scoped() && a.ownRunner && who.May(access.Own) {
		a.Scopes = []link.Scope{link.Once, link.ForWorker, link.Always}
	}
	return a
}

// List returns a page of what [Show] would, oldest first: all approvals, or
// those in one state. Pending ones come as questions, each request in one.
func List(r store.Reader, who access.Principal, state State, span store.Span) (record.Page[Approval], error) {
	filter := `$3 IN ('', a.state)`
	if state == Pending {
		filter = `a.state = $3 AND ` + isQuestion
	}
	page, err := store.Paged(r, span, scan, `SELECT a.seq, `+columns+` FROM approvals a
		WHERE a.seq > $1 AND `+filter+` AND ($4 OR a.private_to IN ('', $5)) ORDER BY a.seq LIMIT $2`,
		state, who.May(access.Approve), who.Viewer())
	if err != nil {
		return page, err
	}
	return page, store.Fill(r, page.Items, func(r store.Reader, a Approval) (Approval, error) { return withLikeRequests(r, a.seenBy(who)) })
}

// Awaited reports whether a Worker has a request whose outcome it has yet to be told.
// A plan is none: its question can lapse untold, and its Worker is to be blocked meanwhile.
func Awaited(r store.Reader, workerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM approvals WHERE worker_id = $1 AND state = 'pending' AND kind <> $2
		UNION ALL SELECT 1 FROM approvals WHERE undelivered AND worker_id = $1`, workerID, Plan)
}

func announce(tx *store.Tx, a Approval) error {
	tx.Hint(Topic)
	return store.Announce(tx, a.ID, a.ThreadID, a.privateTo)
}
