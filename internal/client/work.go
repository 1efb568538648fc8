package client

import (
	"context"
	"fmt"
	"net/url"

	"earshot/internal/link"
	"earshot/internal/record"
)

// Stop asks for a Worker or a job to be stopped, and says what came of it.
func (c *Client) Stop(ctx context.Context, id string) (outcome string, err error) {
	path, outcome := "/workers/", "Stopped "+id+" and its jobs."
	if record.JobPrefix.Names(id) {
		path, outcome = "/jobs/", "Asked "+id+" to stop."
	} else if !record.WorkerPrefix.Names(id) {
		return "", fmt.Errorf("%q is not the ID of a Worker (wkr_…) or a job (job_…); `earshot status` lists them", record.Line(id, 60))
	}
	_, err = Delete[struct{}](ctx, c, path+url.PathEscape(id))
	return outcome, err
}

// Diff returns what a Worker changed.
func (c *Client) Diff(ctx context.Context, worker string) (link.Patch, error) {
	return Get[link.Patch](ctx, c, "/workers/"+url.PathEscape(worker)+"/diff")
}

// Apply applies that to the workspace's files.
func (c *Client) Apply(ctx context.Context, worker string) (link.Patch, error) {
	return Post[link.Patch](ctx, c, "/workers/"+url.PathEscape(worker)+"/apply", nil)
}
