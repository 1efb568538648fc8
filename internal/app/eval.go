package app

import (
	"context"
	"errors"
	"os"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/model"
	"earshot/internal/hub/ops/eval"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/secret"
)

// A Ledger passes a call to [spend.Meter.Eval], wherever the real store is.
type Ledger = func(context.Context, spend.EvalCall) error

type countedModels struct {
	agent.Models
	ledger Ledger
}

func (c countedModels) Open(ctx context.Context, name string) (*model.Model, error) {
	inner, err := c.Models.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return spend.ForEval(inner, c.ledger), nil
}

// Replay has one model route events in a scratch store. There is no runner and
// no channel, and no Worker gets a turn, so nothing has any effect. Of the data
// folder, only the vault is read. Each model call goes by ledger, which is that of the real store.
func Replay(ctx context.Context, options Options, ledger Ledger, routerModel string, events []eval.Event, progress func()) (
	run eval.Run, err error,
) {
	scratch, err := os.MkdirTemp("", "earshot-eval-")
	if err != nil {
		return run, err
	}
	defer os.RemoveAll(scratch)
	given := options.Config
	options.Config = &config.Config{Providers: given.Providers, Router: given.Router, Workers: given.Workers, Limits: given.Limits}
	options.Config.Router.Model, options.Config.Router.Fallback, options.Config.Router.PassThrough = routerModel, nil, new(false)
	options.Config.Limits.Workers = 0

	h := &Hub{Options: options, live: config.NewLive(options.Config), resolver: secret.NewResolver(string(options.Data), options.Secrets)}
	h.Data = datadir.Dir(scratch)
	if h.db, err = store.Open(ctx, h.Data.Path(datadir.Database), h.Secrets); err != nil {
		return run, err
	}
	defer h.db.Close()
	if err := h.wireCore(ctx); err != nil {
		return run, err
	}
	h.Models = countedModels{h.Models, ledger}
	for _, wire := range []func(context.Context) error{h.wireMemory, h.wireAgents} {
		if err := wire(ctx); err != nil {
			return run, err
		}
	}
	h.runTasks(ctx)
	run, err = eval.Replay(ctx, h.intake, events, progress)
	run.Model = routerModel
	h.stop()
	<-h.done
	return run, errors.Join(err, h.err)
}
