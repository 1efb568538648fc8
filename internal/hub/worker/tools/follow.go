package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

type followArgs struct {
	Thread string `json:"thread"`
}

func (s *Set) follow(ctx context.Context, call *agent.Call, args followArgs) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		thread, err := store.Visible(tx, call.Agent.Viewer, record.ThreadPrefix, args.Thread, store.Thread)
		if err != nil {
			return agent.Result{}, err
		}
		if thread.General {
			return agent.Result{}, record.Invalid("%s is a general conversation; the Router passes on what concerns you", thread.ID)
		}
		text := "You now follow " + thread.ID + ". Its events do not wake you; `watch` waits for one."
		return agent.Result{Text: text}, crew.Follow(tx, s.Worker, thread.ID)
	})
}
