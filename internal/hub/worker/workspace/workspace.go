// Package workspace is the hub's side of each Worker's clone.
//
// [Keeper.Ready] makes or syncs a clone before a step, and [Keeper.Session]
// removes old ones. Every call in a Worker's step goes to its runner through [Call],
// which alone decides what a runner's error means for the Worker.
package workspace

import (
	"context"

	"earshot/internal/config"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Keeper looks after the workspaces of all Workers.
type Keeper struct {
	DB     *store.DB
	Config *config.Live
	// Find returns a runner by its name, or [link.ErrAway].
	Find func(name string) (link.Runner, error)
}

// A Workspace is where one Worker works, as of one step.
type Workspace struct {
	*Keeper
	crew.Clone
	Worker  record.Worker
	Profile config.Profile
}

// Of returns a Worker's workspace.
func (k *Keeper) Of(r store.Reader, workerID string) (ws *Workspace, err error) {
	ws = &Workspace{Keeper: k}
	if ws.Worker, err = crew.Get(r, workerID); err != nil {
		return nil, err
	}
	ws.Profile = k.Config.Now().Profile(ws.Worker.Profile)
	ws.Clone, err = crew.CloneOf(r, workerID)
	return ws, err
}

// Job returns the request for a job that runs there.
func (ws *Workspace) Job(key string, spec link.JobSpec) jobs.Request {
	w := ws.Worker
	spec.Worker, spec.Workspace, spec.Life, spec.Credentials = w.ID, ws.Workspace, ws.Life, ws.Profile.Credentials
	return jobs.Request{Caller: w.ID, Key: key, Viewer: store.Viewer(w.PrivateTo), Spec: spec, Runner: w.Runner, ThreadID: w.ThreadID}
}

// Salvage delivers the work of a Worker that ended without doing so itself, such as one that was stopped.
func Salvage(ctx context.Context, db *store.DB, runner link.Runner, w record.Worker) error {
	if w.State.Live() || w.State == record.WorkerDone || w.Agreement.Awaited() {
		return nil
	}
	status, err := mailbox.StatusOf(db.Read(ctx), w.ID)
	if err != nil {
		return err
	}
	fence := link.Fence{Worker: w.ID, Epoch: status.Epoch, Call: record.CallPrefix.New()}
	branch, err := runner.Deliver(ctx, link.DeliverRequest{Fence: fence, Message: crew.CommitMessage(w, "")})
	if err != nil {
		return err
	}
	if err := crew.FetchMark(ctx, db, runner, w.ID); err != nil {
		return err
	}
	return db.Write(ctx, func(tx *store.Tx) error { return crew.SetBranch(tx, w.ID, branch) })
}
