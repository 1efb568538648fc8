package app

import (
	"context"

	"earshot/internal/config"
	"earshot/internal/runner"
	"earshot/internal/runner/broker"
)

// ServeBroker runs the broker alone until ctx ends. Once it listens, ready gets
// the section that leads a runner to it.
func ServeBroker(ctx context.Context, options Options, ready func(at config.Broker, info broker.Info)) (err error) {
	if options.Data, err = options.Data.Abs(); err != nil {
		return err
	}
	at := options.Config.Broker
	if at.Socket == "" {
		if at, err = options.Data.Broker(); err != nil {
			return err
		}
	}
	resolver := options.learnSecrets(ctx)
	return runner.ServeBroker(ctx, options.forRunner(resolver), at, options.Listen, func(info broker.Info) { ready(at, info) })
}
