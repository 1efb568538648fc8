package api

import (
	"context"

	"earshot/internal/hub/access"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Denial is the optional body of POST /approvals/{id}/deny.
type Denial struct {
	Only bool `json:"only,omitempty" doc:"Answer this request alone, and leave the like ones waiting."`
}

// A Consent is the optional body of POST /approvals/{id}/approve.
type Consent struct {
	Scope link.Scope `json:"scope,omitempty" doc:"once (the default) or, for a host, worker or always."`
	Denial
}

// AddApprovals adds the routes of approvals, allowed hosts and the audit log.
func (s *Server) AddApprovals() {
	read := needs(access.Read, access.Approve)
	handle(s, op{route: "GET /approvals", summary: "List approvals, oldest first", scopes: read}, s.listApprovals)
	handle(s, op{route: "GET /approvals/{id}", summary: "Get an approval", scopes: read},
		func(ctx context.Context, in *ByID) (approvals.Approval, error) {
			return approvals.Show(s.DB.Read(ctx), access.From(ctx), in.ID)
		})
	handle(s, op{route: "POST /approvals/{id}/approve", summary: "Approve what an approval shows", scopes: canApprove}, s.approve)
	handle(s, op{route: "POST /approvals/{id}/deny", summary: "Deny what an approval shows", scopes: canApprove}, s.deny)
	s.addAudit()
}

func (s *Server) listApprovals(ctx context.Context, in *struct {
	Paging
	State approvals.State `query:"state" enum:"pending,approved,denied,expired"`
}) (record.Page[approvals.Approval], error) {
	return approvals.List(s.DB.Read(ctx), access.From(ctx), in.State, in.span())
}

func (s *Server) approve(ctx context.Context, in *struct {
	ByID
	Body *Consent
}) (approvals.Approval, error) {
	verdict := approvals.Verdict{Approve: true}
	if in.Body != nil {
		verdict.Scope, verdict.Only = in.Body.Scope, in.Body.Only
	}
	return s.answerApproval(ctx, in.ID, verdict)
}

func (s *Server) deny(ctx context.Context, in *struct {
	ByID
	Body *Denial
}) (approvals.Approval, error) {
	return s.answerApproval(ctx, in.ID, approvals.Verdict{Only: in.Body != nil && in.Body.Only})
}

func (s *Server) answerApproval(ctx context.Context, id string, verdict approvals.Verdict) (approvals.Approval, error) {
	return store.Write(ctx, s.DB, func(tx *store.Tx) (approvals.Approval, error) {
		return approvals.Answer(tx, access.From(ctx), id, verdict)
	})
}
