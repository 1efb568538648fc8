package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"earshot/internal/hub/api"
	"earshot/internal/link"
	"earshot/internal/record"
)

// An Approval is a request that waits for a person.
type Approval struct {
	ID string `json:"id"`
	// Summary is all that an answer covers, so it is always shown whole.
	Summary string `json:"summary"`
}

// An Overview is a [api.Status] with everything else that needs a person.
type Overview struct {
	api.Status
	Approvals []Approval
	Blocked   []record.Worker
}

// Status says what is going on.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return Get[api.Status](ctx, c, "/status")
}

// Overview says what is going on and what needs a person.
func (c *Client) Overview(ctx context.Context) (o Overview, err error) {
	if o.Status, err = c.Status(ctx); err != nil {
		return o, err
	}
	if o.Approvals, err = c.Approvals(ctx); err != nil {
		return o, err
	}
	o.Blocked, err = All[record.Worker](ctx, c, "/workers?state=blocked")
	// A part's question is for its parent, while that is at work or is listed here itself.
	open := slices.Concat(o.Workers, o.Blocked)
	o.Blocked = slices.DeleteFunc(o.Blocked, func(w record.Worker) bool {
		return slices.ContainsFunc(open, func(other record.Worker) bool { return other.ID == w.Parent })
	})
	return o, err
}

// Approvals returns the pending ones, or none if the token may not see them.
func (c *Client) Approvals(ctx context.Context) ([]Approval, error) {
	pending, err := All[Approval](ctx, c, "/approvals?state=pending")
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusForbidden {
		return []Approval{}, nil
	}
	return pending, err
}

// Stop asks for a Worker, a job or a watch to be stopped, and says what came of it.
func (c *Client) Stop(ctx context.Context, id string) (outcome string, err error) {
	path, outcome := "/workers/", "Stopped "+id+" and its jobs."
	if record.JobPrefix.Names(id) {
		path, outcome = "/jobs/", "Asked "+id+" to stop."
	} else if record.WatchPrefix.Names(id) {
		path, outcome = "/watches/", "Cancelled "+id+"."
	} else if !record.WorkerPrefix.Names(id) {
		return "", fmt.Errorf("%q is not the ID of a Worker (wkr_…), a job (job_…) or a watch (wch_…); `earshot status` lists them",
			record.Line(id, 60))
	}
	_, err = Delete[struct{}](ctx, c, path+url.PathEscape(id))
	return outcome, err
}

// Diff returns what a Worker changed.
func (c *Client) Diff(ctx context.Context, worker string) (link.Patch, error) {
	return Get[link.Patch](ctx, c, "/workers/"+url.PathEscape(worker)+"/diff")
}

// Apply applies that to the workspace's files.
func (c *Client) Apply(ctx context.Context, worker string, how api.Apply) (link.Patch, error) {
	return Post[link.Patch](ctx, c, "/workers/"+url.PathEscape(worker)+"/apply", how)
}
