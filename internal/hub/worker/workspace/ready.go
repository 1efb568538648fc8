package workspace

import (
	"cmp"
	"context"
	"fmt"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Ready is the [agent.Check] that makes a Worker's clone on first use, or again
// after its removal, and holds the Worker up until the setup command has ended.
func (k *Keeper) Ready(ctx context.Context, a agent.Agent) error {
	if !a.IsWorker() {
		return nil
	}
	ws, err := k.Of(k.DB.Read(ctx), a.ID)
	switch {
	case err != nil:
	case ws.Workspace == "":
		err = ws.create(ctx, a)
	case ws.MayBeRemoved:
		err = ws.restore(ctx, a)
	}
	if err != nil || ws.Setup == "" && ws.Restores == 0 {
		return err
	}
	setup, err := jobs.Find(k.DB.Read(ctx), a.ID, ws.setupKey())
	if err != nil || setup.ID == "" || setup.Status.Ended() {
		return err
	}
	return &agent.Wait{For: mailbox.ForSetup, Problem: "its workspace is being set up by " + setup.ID, Routine: true}
}

// setupKey names the job that readies the present clone. No model can type it, as JSON text is valid UTF-8.
func (ws *Workspace) setupKey() string {
	if ws.Restores == 0 {
		return "\xffsetup"
	}
	return fmt.Sprintf("\xffsetup %d", ws.Restores)
}

func (ws *Workspace) create(ctx context.Context, a agent.Agent) error {
	r := ws.DB.Read(ctx)
	thread, err := store.Thread(r, ws.Worker.ThreadID)
	if err != nil {
		return err
	}
	origin, err := store.Trigger(r, ws.Worker.Origin)
	if err != nil {
		return err
	}
	place, err := runners.Pick(r, ws.Worker.Workspace, thread.Repo)
	if err != nil {
		return ws.classify(ctx, err)
	}
	request := link.PrepareRequest{
		Fence: link.Fence{Worker: a.ID, Epoch: a.Epoch}, Workspace: place.Workspace, Commit: thread.Head, Repo: thread.Repo, Ref: thread.Ref,
	}
	if origin.Kind == record.KindCIFailed {
		request.Commit = cmp.Or(origin.Commit, thread.Head)
	}
	ws.Worker.Runner = place.Runner
	ws.Checkout, err = Call(ctx, ws, func(runner link.Runner) (link.Checkout, error) { return runner.Prepare(ctx, request) })
	if record.Refused(err) {
		return &agent.Doomed{Cause: "its workspace could not be made: " + err.Error()}
	} else if err != nil {
		return err
	}
	ws.Outside = thread.Outside
	return agent.Write(ctx, ws.DB, a, func(tx *store.Tx) error {
		if err := crew.SetCheckout(tx, a.ID, place.Runner, ws.Checkout); err != nil {
			return err
		}
		return ws.setUp(tx, ws.Setup)
	})
}

func (ws *Workspace) restore(ctx context.Context, a agent.Agent) error {
	restored, err := Call(ctx, ws, func(runner link.Runner) (link.Restoration, error) {
		return runner.RestoreClone(ctx, link.Fence{Worker: a.ID, Epoch: a.Epoch})
	})
	if record.Refused(err) {
		return &agent.Doomed{Cause: fmt.Sprintf("its clone was removed while it was idle, and could not be made again (%v). "+
			"Ask again, and a new Worker starts afresh.", err)}
	} else if err != nil {
		return err
	}
	wasRemoved := restored.Count != ws.Restores
	ws.Restores = restored.Count
	return agent.Write(ctx, ws.DB, a, func(tx *store.Tx) error {
		if err := crew.CloneRestored(tx, a.ID, ws.Restores); err != nil || !wasRemoved {
			return err
		}
		// The Worker's history says what is no longer true.
		notice, err := outbox.Post(tx, outbox.Message{
			ThreadID: ws.Worker.ThreadID, Kind: record.KindNotice,
			Text: "The clone of " + a.ID + " was made again after a long rest. " +
				"Its commits are all there; ignored files, HOME and TMPDIR start afresh.",
		})
		if err != nil {
			return err
		}
		if err := mailbox.Deliver(tx, a.ID, notice, true, ""); err != nil {
			return err
		}
		return ws.setUp(tx, restored.Setup)
	})
}

// setUp starts the setup command, if there is one, in a clone that has just been made.
func (ws *Workspace) setUp(tx *store.Tx, command string) error {
	if err := ws.ClearDiskAlert(tx); err != nil || command == "" {
		return err
	}
	_, _, err := jobs.Start(tx, ws.Job(ws.setupKey(), link.JobSpec{Command: command}))
	return err
}
