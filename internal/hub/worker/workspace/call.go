package workspace

import (
	"context"
	"errors"
	"fmt"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Call makes one call to a Worker's runner. An error that time mends comes back
// as an [agent.Wait], and one that the model should hear as a [record.Refusal].
//
// A Worker shares its files with its processes, so outside content can pass either
// way through the call. Hub and runner therefore tell each other of the mark around it.
func Call[T any](ctx context.Context, ws *Workspace, call func(link.Runner) (T, error)) (result T, err error) {
	runner, err := ws.Find(ws.Worker.Runner)
	if err != nil {
		return result, ws.classify(ctx, err)
	}
	if err := crew.SendMark(ctx, ws.DB, runner, ws.Worker.ID); err != nil {
		return result, ws.classify(ctx, err)
	}
	answer, err := call(runner)
	// A refusal can quote a file too.
	if err = ws.classify(ctx, err); err != nil && !record.Refused(err) {
		return result, err
	}
	if err := crew.FetchMark(ctx, ws.DB, runner, ws.Worker.ID); err != nil {
		return result, ws.classify(ctx, err)
	}
	return answer, err
}

// Do is [Call] with no result.
func (ws *Workspace) Do(ctx context.Context, call func(link.Runner) error) error {
	_, err := Call(ctx, ws, func(runner link.Runner) (any, error) { return nil, call(runner) })
	return err
}

func (ws *Workspace) classify(ctx context.Context, err error) error {
	w := ws.Worker
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, link.ErrStale):
		return err
	case errors.Is(err, link.ErrAway):
		return &agent.Wait{For: mailbox.ForRunner, Problem: runners.Awaited(w.Runner), Begin: func(tx *store.Tx) error {
			_, err := tellOfAbsence(tx, w)
			return err
		}}
	case errors.Is(err, store.ErrUnavailable):
		return err
	case errors.Is(err, link.ErrFull):
		problem := fmt.Sprintf("the disk of the runner %q is full", w.Runner)
		return &agent.Wait{For: mailbox.ForDisk, Problem: problem, Begin: func(tx *store.Tx) error {
			return outbox.TellOwner(tx, outbox.DiskFull, w.Runner, "Workers wait because %s. Make room there, and they go on.", problem)
		}}
	case errors.Is(err, link.ErrUnknownOutcome):
		return record.Conflict("%v; look at the file before you try again", err)
	}
	return record.Invalid("%v", err)
}

// ClearDiskAlert takes back the alert of a full disk, after a call that needed room went well.
func (ws *Workspace) ClearDiskAlert(tx *store.Tx) error {
	return outbox.Resolve(tx, outbox.DiskFull, ws.Worker.Runner)
}
