package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"earshot/internal/hub/access"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/runners"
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
	Scope link.Scope `json:"scope,omitempty" doc:"once or, for a host, worker or always. The default is the approval's default_scope."`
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

	// These are for approvers alone: the log tells of private Workers' requests too.
	handle(s, op{route: "GET /audit", summary: "Read the broker's decisions, oldest first", scopes: canApprove}, s.audit)
	handle(s, op{route: "GET /allowed-hosts", summary: "List the hosts that were approved for good", scopes: canApprove}, s.allowedHosts)
	handle(s, op{route: "DELETE /allowed-hosts/{host}", summary: "Take such an approval back", scopes: canApprove}, s.forgetHost)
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

// OnRunner is the input of a route about what one runner keeps.
type OnRunner struct {
	Runner string `query:"runner" doc:"Needed where there are several."`
}

func (s *Server) audit(ctx context.Context, in *struct {
	Paging
	OnRunner
}) (link.AuditPage, error) {
	page, err := askRunner(ctx, s, in.OnRunner, func(runner link.Approvals) (link.AuditPage, error) {
		return runner.Audit(ctx, link.AuditRequest{Cursor: in.Cursor, Limit: min(cmp.Or(in.Limit, store.DefaultLimit), store.MaxLimit)})
	})
	page.Items = append([]link.AuditRecord{}, page.Items...)
	return page, err
}

func (s *Server) allowedHosts(ctx context.Context, in *OnRunner) (record.Page[string], error) {
	hosts, err := askRunner(ctx, s, *in, func(runner link.Approvals) ([]string, error) { return runner.AllowedHosts(ctx) })
	return record.Page[string]{Items: append([]string{}, hosts...), NextCursor: strconv.Itoa(len(hosts))}, err
}

// forgetHost answers with the hosts that are left.
func (s *Server) forgetHost(ctx context.Context, in *struct {
	OnRunner
	Host string `path:"host"`
}) (record.Page[string], error) {
	before, err := s.allowedHosts(ctx, &in.OnRunner)
	if err != nil {
		return before, err
	}
	if !slices.Contains(before.Items, in.Host) && !slices.Contains(before.Items, in.Host+":443") {
		return before, record.Refuse(record.ErrNotFound,
			"%q is not among the allowed hosts; give it as they are listed", record.Line(in.Host, 100))
	}
	_, err = askRunner(ctx, s, in.OnRunner, func(runner link.Approvals) (any, error) { return nil, runner.ForgetHost(ctx, in.Host) })
	if err != nil {
		return before, err
	}
	return s.allowedHosts(ctx, &in.OnRunner)
}

func askRunner[T any](ctx context.Context, s *Server, on OnRunner, call func(link.Approvals) (T, error)) (result T, err error) {
	name, err := chooseRunner(s.DB.Read(ctx), on.Runner)
	if err != nil {
		return result, err
	}
	runner, err := s.Runners.Get(name)
	if err != nil {
		return result, err
	}
	result, err = call(runner)
	return result, runnerRefusal(record.ErrInvalid, err)
}

// runnerRefusal passes a runner's error on as the caller's to mend, unless the runner is away.
func runnerRefusal(kind, err error) error {
	if err == nil || errors.Is(err, link.ErrAway) {
		return err
	}
	return record.Refuse(kind, "%v", err)
}

// chooseRunner never guesses: a cursor means nothing in another runner's log.
func chooseRunner(r store.Reader, given string) (string, error) {
	all, err := runners.List(r)
	var names []string
	for _, runner := range all {
		names = append(names, runner.Name)
	}
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", link.ErrAway
	case slices.Contains(names, given):
		return given, nil
	case given == "" && len(names) == 1:
		return names[0], nil
	}
	return "", record.Invalid("name the runner, as one of %q", names)
}
