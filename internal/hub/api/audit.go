package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// OnRunner is the input of a route about what one runner keeps.
type OnRunner struct {
	Runner string `query:"runner" doc:"Needed where there are several."`
}

// addAudit is for approvers alone: the log tells of private Workers' requests too.
func (s *Server) addAudit() {
	handle(s, op{route: "GET /audit", summary: "Read the broker's decisions, oldest first", scopes: canApprove}, s.audit)
	handle(s, op{route: "GET /allowed-hosts", summary: "List the hosts that were approved for good", scopes: canApprove}, s.allowedHosts)
	handle(s, op{route: "DELETE /allowed-hosts/{host}", summary: "Take such an approval back", scopes: canApprove}, s.forgetHost)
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
	return "", record.Refuse(record.ErrInvalid, "name the runner, as one of %q", names)
}
