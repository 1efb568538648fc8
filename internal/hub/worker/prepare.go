package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// setupKey cannot be typed as an idempotency key, as JSON text is valid UTF-8.
const setupKey = "\xffsetup"

// prepare makes the Worker's clone on first use, and holds the Worker up until
// the workspace's setup command has ended.
func (d *desk) prepare(ctx context.Context, a agent.Agent) error {
	if d.checkout.Workspace == "" {
		if err := d.clone(ctx, a); err != nil {
			return err
		}
	}
	if d.checkout.Setup == "" {
		return nil
	}
	setup, err := jobs.Find(d.DB.Read(ctx), d.worker.ID, setupKey)
	if err != nil || setup.Status.Ended() {
		return err
	}
	return &agent.Wait{For: "setup", Problem: "its workspace is being set up by " + setup.ID, Routine: true}
}

func (d *desk) clone(ctx context.Context, a agent.Agent) error {
	r := d.DB.Read(ctx)
	thread, err := store.Thread(r, d.worker.ThreadID)
	if err != nil {
		return err
	}
	origin, err := store.Trigger(r, d.worker.Origin)
	if err != nil {
		return err
	}
	place, err := runners.Pick(r, d.worker.Workspace, thread.Repo)
	if err != nil {
		return d.fromRunner(ctx, err)
	}
	d.worker.Runner = place.Runner
	commit := thread.Head
	if origin.Kind == record.KindCIFailed {
		commit = cmp.Or(origin.Commit, commit)
	}
	d.checkout, err = onRunner(ctx, d, func(runner link.Runner) (link.Checkout, error) {
		return runner.Prepare(ctx, link.PrepareRequest{
			Fence: link.Fence{Worker: a.ID, Epoch: a.Epoch}, Workspace: place.Workspace, Commit: commit, Repo: thread.Repo, Ref: thread.Ref,
		})
	})
	if record.Refused(err) {
		return &agent.Doomed{Cause: "its workspace could not be made: " + err.Error()}
	} else if err != nil {
		return err
	}
	d.checkout.Outside = thread.Outside
	return d.DB.Write(ctx, func(tx *store.Tx) error {
		if err := a.Guard(tx); err != nil {
			return err
		}
		if err := outbox.Resolve(tx, outbox.DiskFull, place.Runner); err != nil {
			return err
		}
		if err := crew.SetCheckout(tx, a.ID, place.Runner, d.checkout); err != nil || d.checkout.Setup == "" {
			return err
		}
		_, _, err := jobs.Start(tx, d.request(setupKey, link.JobSpec{Command: d.checkout.Setup}))
		return err
	})
}

// onRunner makes one call to the Worker's runner.
func onRunner[T any](ctx context.Context, d *desk, call func(link.Runner) (T, error)) (result T, err error) {
	runner, err := d.Runners.Get(d.worker.Runner)
	if err == nil {
		result, err = call(runner)
	}
	return result, d.fromRunner(ctx, err)
}

// fromRunner sorts a runner's errors into those that hold the Worker up and
// those that the model should hear.
func (d *desk) fromRunner(ctx context.Context, err error) error {
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, link.ErrStale) || errors.Is(err, store.ErrUnavailable) && !errors.Is(err, link.ErrAway):
		return err
	case errors.Is(err, link.ErrFull):
		problem := fmt.Sprintf("the disk of the runner %q is full", d.worker.Runner)
		return &agent.Wait{For: "disk", Problem: problem, Begin: func(tx *store.Tx) error {
			return outbox.TellOwner(tx, outbox.DiskFull, d.worker.Runner, "Workers wait because %s. Make room there, and they go on.", problem)
		}}
	case errors.Is(err, link.ErrUnknownOutcome):
		return record.Refuse(record.ErrConflict, "%v; look at the file before you try again", err)
	case !errors.Is(err, link.ErrAway):
		return record.Refuse(record.ErrInvalid, "%v", err)
	}
	problem := "waiting for a runner to connect"
	if d.worker.Runner != "" {
		problem = fmt.Sprintf("waiting for the runner %q, which is away", d.worker.Runner)
	}
	return &agent.Wait{For: runners.WaitingFor, Problem: problem, Begin: func(tx *store.Tx) error {
		_, err := crew.Say(tx, d.worker, record.KindNotice, "", fmt.Sprintf("%s is %s. The work goes on when it is back.", d.worker.ID, problem), nil)
		return err
	}}
}
