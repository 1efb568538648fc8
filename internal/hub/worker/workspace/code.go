package workspace

import (
	"cmp"
	"context"
	"errors"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// code is what a [crew.From] stands for now.
type code struct {
	link.From
	// outside says that it is a stranger's. Marks also holds for the work of a marked Worker.
	outside, marks bool
}

func codeOf(r store.Reader, from crew.From) (c code, err error) {
	switch {
	case from.ThreadID != "":
		thread, err := store.Thread(r, from.ThreadID)
		return code{link.From{Commit: thread.Head, Ref: thread.Ref, Base: thread.Base}, thread.Outside, thread.Outside}, err
	case from.Ref != "":
		return code{link.From{Ref: from.Ref}, true, true}, nil
	}
	c.From = link.From{Worker: from.Worker, Branch: from.Branch}
	// A Worker's branch has its work just as well.
	for _, id := range record.IDsIn(cmp.Or(from.Worker, from.Branch)) {
		marked, err := crew.Marked(r, id)
		if err != nil {
			return c, err
		}
		clone, err := crew.CloneOf(r, id)
		if err != nil {
			return c, err
		}
		c.marks, c.outside = c.marks || marked, c.outside || clone.Outside
	}
	return c, nil
}

// salvage has the Worker that some code is from deliver what it left behind.
func (ws *Workspace) salvage(ctx context.Context, runner link.Runner, from crew.From) error {
	if from.Worker == "" {
		return nil
	}
	other, err := crew.Get(ws.DB.Read(ctx), from.Worker)
	if err != nil {
		return err
	}
	// One that has just resumed delivers for itself.
	if err := Salvage(ctx, ws.DB, runner, other); !errors.Is(err, link.ErrStale) {
		return err
	}
	return nil
}

// isFresh reports whether a task came from afar. Whoever asks at the terminal
// means the files that they see, and so does a follow-up to that work.
func isFresh(r store.Reader, origin record.Trigger) (bool, error) {
	if origin.Source != outbox.Source || !record.WorkerPrefix.Names(origin.Author) {
		return origin.Source != intake.LocalSource && origin.Source != intake.MCPSource && origin.Source != outbox.Source, nil
	}
	earlier, err := crew.Get(r, origin.Author)
	if err != nil {
		return false, err
	}
	if origin, err = store.Trigger(r, earlier.Origin); err != nil {
		return false, err
	}
	return isFresh(r, origin)
}
