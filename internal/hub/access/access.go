// Package access says who is behind a request, and what they may do.
package access

import (
	"context"
	"errors"
	"slices"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Scope is one kind of thing that a token may do.
type Scope string

// The scopes.
const (
	Read    Scope = "read"    // see Threads, Workers, jobs and memory
	Send    Scope = "send"    // send messages, and stop Workers
	Jobs    Scope = "jobs"    // start, read and stop jobs
	Approve Scope = "approve" // answer approvals
	Runner  Scope = "runner"  // connect as a runner
	// Own is the owner's alone, and cannot be given to a token.
	Own Scope = "owner"
)

// SessionCookie begins the name of the console's cookie. A preview keeps it from a Worker's server.
const SessionCookie = "earshot_session"

// ErrUnknownToken means that a token is wrong or was revoked.
var ErrUnknownToken = errors.New("the token is not known")

// A Principal is whoever holds a token.
type Principal struct {
	Name   string
	Scopes []Scope
}

// Viewer says which private records the principal may read.
func (p Principal) Viewer() store.Viewer { return store.Viewer(p.Name) }

// Caller scopes the principal's idempotency keys. No Worker's ID has this form.
func (p Principal) Caller() string { return "token:" + p.Name }

// May reports whether the principal has any of the scopes.
func (p Principal) May(scopes ...Scope) bool {
	return slices.ContainsFunc(p.Scopes, func(has Scope) bool { return has == Own || slices.Contains(scopes, has) })
}

// Need is [Principal.May] as a refusal.
func (p Principal) Need(scopes ...Scope) error {
	switch {
	case p.May(scopes...):
		return nil
	case scopes[0] == Own:
		return record.Forbidden("only the owner's token may do this")
	}
	return record.Forbidden("this token lacks the scope %q; the owner can make one that has it with `earshot tokens create`", scopes[0])
}

type principalKey struct{}

// With returns a context that acts for a principal.
func With(ctx context.Context, p Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// From returns the principal that a context acts for. Without one, it has no
// name and no scope.
func From(ctx context.Context) Principal {
	p, _ := ctx.Value(principalKey{}).(Principal)
	return p
}
