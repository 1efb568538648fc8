package workspace

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Ready is the [agent.Check] that makes a Worker's clone on first use, syncs it when
// the Worker resumes, and holds the Worker up until the setup command has ended.
func (k *Keeper) Ready(ctx context.Context, a agent.Agent) error {
	if !a.IsWorker() {
		return nil
	}
	ws, err := k.Of(k.DB.Read(ctx), a.ID)
	switch {
	case err != nil:
	case ws.Workspace == "":
		err = ws.create(ctx, a)
	case ws.Stale:
		err = ws.resume(ctx, a)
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
	from, request, err := ws.plan(r)
	if err != nil {
		return err
	}
	place, err := runners.PickOn(r, ws.Worker.Workspace, request.Repo, request.Host)
	if err != nil {
		return ws.classify(ctx, err)
	}
	request.Fence, request.Workspace, ws.Worker.Runner = link.Fence{Worker: a.ID, Epoch: a.Epoch}, place.Workspace, place.Runner
	ws.Checkout, err = Call(ctx, ws, func(runner link.Runner) (link.Checkout, error) {
		if err := ws.salvage(ctx, runner, from); err != nil {
			return link.Checkout{}, err
		}
		return runner.Prepare(ctx, request)
	})
	if record.Refused(err) {
		return &agent.Doomed{Cause: "its workspace could not be made: " + err.Error()}
	} else if err != nil {
		return err
	}
	return agent.Write(ctx, ws.DB, a, func(tx *store.Tx) error {
		// Trust may have been lost while the clone was made.
		now, err := codeOf(tx, from)
		if err != nil {
			return err
		}
		ws.Outside = request.Outside || now.outside || ws.Outside
		if err := crew.SetCheckout(tx, a.ID, place.Runner, ws.Checkout); err != nil {
			return err
		}
		if now.marks {
			if err := crew.Mark(tx, a.ID); err != nil {
				return err
			}
		}
		return ws.setUp(tx, ws.Setup)
	})
}

// plan says where the Worker starts: where it was told to, or else at its Thread's code.
func (ws *Workspace) plan(r store.Reader) (from crew.From, s link.PrepareRequest, err error) {
	thread, err := crew.CodeThread(r, ws.Worker)
	if err != nil {
		return from, s, err
	}
	origin, err := store.Trigger(r, ws.Worker.Origin)
	if err != nil {
		return from, s, err
	}
	if from, err = crew.FromOf(r, ws.Worker.ID); err != nil {
		return from, s, err
	}
	from = cmp.Or(from, crew.From{ThreadID: thread.ID})
	wanted, err := codeOf(r, from)
	if err != nil {
		return from, s, err
	}
	if from.ThreadID != thread.ID && wanted.From == (link.From{}) {
		return from, s, &agent.Doomed{Cause: from.ThreadID + ", which it was to start from, has been forgotten"}
	}
	if from.ThreadID == ws.Worker.ThreadID && origin.Kind == record.KindCIFailed {
		wanted.Commit = cmp.Or(origin.Commit, wanted.Commit)
	}
	s.From, s.Repo, s.Outside = wanted.From, cmp.Or(from.Repo, thread.Repo), wanted.outside
	s.MayBeGone = origin.Kind == crew.KindWatch && from.Branch != ""
	if from.ThreadID != "" {
		if thread, err = store.Thread(r, from.ThreadID); err != nil {
			return from, s, err
		}
	}
	s.Host = runners.HostOf(thread)
	s.Command, _ = link.ParseCommand(origin.Text)
	if s.Fresh, err = isFresh(r, origin); err != nil {
		return from, s, err
	}
	s.Strangers, err = store.StrangersHeads(r)
	return from, s, err
}

func (ws *Workspace) resume(ctx context.Context, a agent.Agent) error {
	synced, err := ws.Sync(ctx, a, ws.SyncCall, crew.From{})
	if record.Refused(err) {
		return &agent.Doomed{Cause: fmt.Sprintf("its clone could not be readied after its rest (%v). "+
			"Ask again, and a new Worker starts afresh.", err)}
	} else if err != nil {
		return err
	}
	return agent.Write(ctx, ws.DB, a, func(tx *store.Tx) error {
		if err := ws.NoteSynced(tx, synced); err != nil || synced.News == "" {
			return err
		}
		return mailbox.AddNote(tx, a.ID, "[Earshot: "+record.Storable(tx.Redact(strings.TrimSpace(synced.News)))+"]")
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
