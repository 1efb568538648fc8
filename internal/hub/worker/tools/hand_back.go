package tools

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

type handBackArgs struct {
	Trigger string `json:"trigger"`
}

func (s *Set) handBack(ctx context.Context, call *agent.Call, args handBackArgs) (agent.Result, error) {
	return call.Answer(ctx, "The Router will decide about it.", func(tx *store.Tx) error {
		return crew.HandBack(tx, s.Worker, record.Storable(args.Trigger))
	})
}
