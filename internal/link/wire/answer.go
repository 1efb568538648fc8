package wire

import (
	"context"
	"sync"

	"earshot/internal/link"
)

// answer is the runner's end of a link. It returns why the link ended, which
// cancels the calls under way.
func answer(e *end, runner link.Runner, welcomed func(name string)) error {
	var cancels sync.Map // call ID to context.CancelFunc
	slots := make(chan struct{}, MaxCalls)
	return e.readFrames(func(f frame) {
		switch {
		case f.Goodbye != nil:
			e.fail(f.Goodbye)
		case f.Welcome != "":
			welcomed(f.Welcome)
		case f.Cancel:
			if cancel, ok := cancels.Load(f.ID); ok {
				cancel.(context.CancelFunc)()
			}
		case f.Call != nil && len(slots) == cap(slots):
			busy := link.Failure(link.ErrAway)
			e.tell(frame{ID: f.ID, Outcome: &busy})
		case f.Call != nil:
			slots <- struct{}{}
			ctx, cancel := context.WithCancel(e.ctx)
			cancels.Store(f.ID, cancel)
			go func() {
				defer func() { cancels.Delete(f.ID); cancel(); <-slots }()
				reply(ctx, e, f.ID, link.Perform(ctx, runner, *f.Call))
			}()
		}
	})
}

func reply(ctx context.Context, e *end, id uint64, outcome link.Outcome) {
	data, err := encode(frame{ID: id, Outcome: &outcome})
	if err != nil {
		outcome = link.Failure(err)
		e.tell(frame{ID: id, Outcome: &outcome})
		return
	}
	_ = e.send(ctx, data)
}
