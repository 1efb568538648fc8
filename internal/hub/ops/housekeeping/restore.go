package housekeeping

import (
	"context"
	"errors"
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

// setupKey names the job that readies a restored clone. No model can type it, as
// JSON text is valid UTF-8.
func setupKey(restores int64) string { return fmt.Sprintf("\xffsetup %d", restores) }

// Wrap holds a Worker whose clone was removed until the clone is back and set up.
func (k *Keeper) Wrap(role agent.Role) agent.Role {
	return agent.Rebrief(role, func(ctx context.Context, a agent.Agent) (agent.Brief, error) {
		if a.Role == mailbox.WorkerRole {
			if err := k.ready(ctx, a); err != nil {
				return agent.Brief{}, err
			}
		}
		return role.Brief(ctx, a)
	})
}

func (k *Keeper) ready(ctx context.Context, a agent.Agent) error {
	var asked bool
	var restores int64
	err := store.Each(k.DB.Read(ctx), func(row store.Row) error { return row.Scan(&asked, &restores) },
		`SELECT clone_asked, clone_restores FROM workers WHERE id = $1`, a.ID)
	if err == nil && asked {
		restores, err = k.restore(ctx, a)
	}
	if err != nil || restores == 0 {
		return err
	}
	setup, err := jobs.Find(k.DB.Read(ctx), a.ID, setupKey(restores))
	if err != nil || setup.ID == "" || setup.Status.Ended() {
		return err
	}
	return &agent.Wait{For: "setup", Problem: "its workspace is being set up again by " + setup.ID, Routine: true}
}

// restore returns how often the clone has been made again by now.
func (k *Keeper) restore(ctx context.Context, a agent.Agent) (int64, error) {
	w, err := crew.Get(k.DB.Read(ctx), a.ID)
	if err != nil {
		return 0, err
	}
	var restored link.Restoration
	runner, err := k.Find(w.Runner)
	if err == nil {
		restored, err = runner.RestoreClone(ctx, link.Fence{Worker: a.ID, Epoch: a.Epoch})
	}
	switch {
	case err == nil:
	case ctx.Err() != nil || errors.Is(err, link.ErrStale):
		return 0, err
	case errors.Is(err, link.ErrAway):
		problem := fmt.Sprintf("waiting for the runner %q, which is away", w.Runner)
		return 0, &agent.Wait{For: runners.WaitingFor, Problem: problem, Begin: func(tx *store.Tx) error {
			_, err := crew.Say(tx, w, record.KindNotice, "", w.ID+" is "+problem+". The work goes on when it is back.", nil)
			return err
		}}
	default:
		return 0, &agent.Doomed{Cause: fmt.Sprintf("its clone was removed while it was idle, and could not be made again (%v). Ask again, and a new Worker starts afresh.", err)}
	}
	return restored.Count, k.DB.Write(ctx, func(tx *store.Tx) error {
		if err := a.Guard(tx); err != nil {
			return err
		}
		fresh, err := store.Value[bool](tx, `SELECT clone_restores <> $2 FROM workers WHERE id = $1`, w.ID, restored.Count)
		if err == nil {
			err = tx.Exec(`UPDATE workers SET clone_asked = FALSE, clone_gone = FALSE, clone_retry = 0, clone_restores = $2 WHERE id = $1`, w.ID, restored.Count)
		}
		if err != nil || !fresh {
			return err
		}
		return k.welcomeBack(tx, w, restored)
	})
}

// welcomeBack tells the Worker what its history no longer holds true, and starts the setup.
func (k *Keeper) welcomeBack(tx *store.Tx, w record.Worker, restored link.Restoration) error {
	notice, err := outbox.Post(tx, outbox.Message{
		ThreadID: w.ThreadID, Kind: record.KindNotice,
		Text: "The clone of " + w.ID + " was made again after a long rest. Its commits are all there; ignored files, HOME and TMPDIR start afresh.",
	})
	if err == nil {
		err = mailbox.Deliver(tx, w.ID, notice, true, "")
	}
	if err != nil || restored.Setup == "" {
		return err
	}
	_, _, err = jobs.Start(tx, jobs.Request{
		Caller: w.ID, Key: setupKey(restored.Count), Viewer: store.Viewer(w.PrivateTo), Runner: w.Runner, ThreadID: w.ThreadID,
		Spec: link.JobSpec{Command: restored.Setup, Worker: w.ID, Workspace: w.Workspace, Credentials: k.Config.Profile(w.Profile).Credentials},
	})
	return err
}
