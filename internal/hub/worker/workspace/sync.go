package workspace

import (
	"cmp"
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Sync brings the clone's refs up to date, and brings in the code that from names, if any.
// Any mark that this earns is stored, and known to running jobs, when it returns.
// The caller then commits [Workspace.NoteSynced] with whatever shows the news.
func (ws *Workspace) Sync(ctx context.Context, a agent.Agent, call string, from crew.From) (link.Synced, error) {
	r := ws.DB.Read(ctx)
	pull, err := ws.pull(r)
	if err != nil {
		return link.Synced{}, err
	}
	wanted, err := codeOf(r, from)
	if err != nil {
		return link.Synced{}, err
	}
	request := link.SyncRequest{Fence: link.Fence{Worker: a.ID, Epoch: a.Epoch, Call: call}, From: wanted.From, Pull: pull.From}
	if request.Strangers, err = store.StrangersHeads(r); err != nil {
		return link.Synced{}, err
	}
	// A running job can read the code as soon as it is there.
	if err := ws.markIf(ctx, a, pull.marks || wanted.marks); err != nil {
		return link.Synced{}, err
	}
	synced, err := Call(ctx, ws, func(runner link.Runner) (link.Synced, error) {
		if err := ws.salvage(ctx, runner, from); err != nil {
			return link.Synced{}, err
		}
		return runner.Sync(ctx, request)
	})
	if err != nil {
		return synced, err
	}
	// Its author may have been marked meanwhile.
	if wanted, err = codeOf(r, from); err != nil {
		return synced, err
	}
	return synced, ws.markIf(ctx, a, wanted.marks || synced.Outside)
}

// pull returns the pull request that the Worker started on or from. It also marks
// if a stranger has had a hand in the one that the Worker pushed to.
func (ws *Workspace) pull(r store.Reader) (code, error) {
	from, err := crew.FromOf(r, ws.Worker.ID)
	if err != nil {
		return code{}, err
	}
	thread, err := crew.CodeThread(r, ws.Worker)
	if err != nil {
		return code{}, err
	}
	if from.Ref == "" {
		from = crew.From{ThreadID: cmp.Or(from.ThreadID, thread.ID)}
	}
	started, err := codeOf(r, from)
	if err != nil {
		return code{}, err
	}
	if !store.IsPullRef(started.Ref) {
		started = code{}
	}
	own, err := crew.PullOf(r, ws.Worker.ID)
	if err != nil {
		return code{}, err
	}
	pushed, err := codeOf(r, crew.From{ThreadID: own.ThreadID})
	started.marks = started.marks || pushed.marks
	return started, err
}

func (ws *Workspace) markIf(ctx context.Context, a agent.Agent, marks bool) error {
	if !marks {
		return nil
	}
	if err := agent.Write(ctx, ws.DB, a, func(tx *store.Tx) error { return crew.Mark(tx, a.ID) }); err != nil {
		return err
	}
	return ws.Do(ctx, func(link.Runner) error { return nil }) // every call takes the mark to the runner
}

// NoteSynced records the clone as a sync left it, and sets it up if it was made again.
func (ws *Workspace) NoteSynced(tx *store.Tx, synced link.Synced) error {
	id := ws.Worker.ID
	before, err := crew.CloneOf(tx, id)
	if err != nil {
		return err
	}
	ws.Checkout, ws.Restores = synced.Checkout, synced.Restores
	ws.Outside = before.Outside
	if err := crew.SetCheckout(tx, id, ws.Worker.Runner, ws.Checkout); err != nil {
		return err
	}
	if err := crew.CloneSynced(tx, id, ws.Restores); err != nil || ws.Restores == before.Restores {
		return err
	}
	// The Worker's history says what is no longer true.
	notice, err := outbox.Post(tx, outbox.Message{
		ThreadID: ws.Worker.ThreadID, Kind: record.KindNotice,
		Text: "The clone of " + id + " was made again after a long rest. " +
			"Its commits are all there; ignored files, HOME and TMPDIR start afresh.",
	})
	if err != nil {
		return err
	}
	if err := mailbox.Deliver(tx, id, notice, true, ""); err != nil {
		return err
	}
	return ws.setUp(tx, ws.Setup)
}
