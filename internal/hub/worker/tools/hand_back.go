package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

type handBackArgs struct {
	Trigger string `json:"trigger"`
}

func (s *Set) handBack(ctx context.Context, call *agent.Call, args handBackArgs) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		result := agent.Result{Text: "The Router will decide about it."}
		if err := crew.HandBack(tx, s.Worker, record.Storable(args.Trigger)); err != nil {
			return result, err
		}
		lull, err := crew.LullOf(tx, s.Worker)
		if err != nil || !lull.AllDeclined {
			return result, err
		}
		result.Turn = window.End
		return result, lull.End(tx, s.Worker)
	})
}
