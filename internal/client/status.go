package client

import (
	"context"
	"errors"
	"net/http"

	"earshot/internal/link"
	"earshot/internal/record"
)

// Status is the answer of GET /status.
type Status struct {
	Version     string           `json:"version"`
	RouterModel string           `json:"router_model"`
	WorkerModel string           `json:"worker_model"`
	Problem     string           `json:"problem"`
	Paused      bool             `json:"paused"`
	Waiting     int              `json:"waiting"`
	Chat        string           `json:"chat_thread"`
	Workers     []record.Worker  `json:"workers"`
	Jobs        []record.Job     `json:"jobs"`
	Runners     []Runner         `json:"runners"`
	Alerts      []record.Trigger `json:"alerts"`
	LastEvent   int64            `json:"last_event"`
}

// A Runner is what the hub knows of one runner.
type Runner struct {
	Name       string           `json:"name"`
	Connected  bool             `json:"connected"`
	Sandbox    string           `json:"sandbox"`
	Workspaces []link.Workspace `json:"workspaces"`
}

// An Approval is a request that waits for a person.
type Approval struct {
	ID string `json:"id"`
	// Summary is all that an answer covers, so it is always shown whole.
	Summary string `json:"summary"`
}

// An Overview is a [Status] with everything else that needs a person.
type Overview struct {
	Status
	Approvals []Approval
	Blocked   []record.Worker
}

// Status says what is going on.
func (c *Client) Status(ctx context.Context) (Status, error) { return Get[Status](ctx, c, "/status") }

// Overview says what is going on and what needs a person.
func (c *Client) Overview(ctx context.Context) (o Overview, err error) {
	if o.Status, err = c.Status(ctx); err != nil {
		return o, err
	}
	if o.Approvals, err = c.Approvals(ctx); err != nil {
		return o, err
	}
	o.Blocked, err = All[record.Worker](ctx, c, "/workers?state=blocked")
	return o, err
}

// Approvals returns the pending ones, or none if the token may not see them.
func (c *Client) Approvals(ctx context.Context) ([]Approval, error) {
	pending, err := All[Approval](ctx, c, "/approvals?state=pending")
	if problem, ok := errors.AsType[*Problem](err); ok && problem.Status == http.StatusForbidden {
		return []Approval{}, nil
	}
	return pending, err
}
