package app

import (
	"context"
	"errors"
	"log/slog"

	"earshot/internal/config"
	"earshot/internal/link/wire"
	"earshot/internal/runner"
	"earshot/internal/secret"
)

// RunRunner runs a runner for hubs elsewhere, until ctx ends or one of them
// refuses it for good. Its jobs go on either way.
func RunRunner(ctx context.Context, options Options, hubs wire.Options) (err error) {
	if options.Data, err = options.Data.Abs(); err != nil {
		return err
	}
	// A mistake in the options is reported before anything is made.
	if _, err := wire.NewDialer(hubs); err != nil {
		return err
	}
	options.Secrets.Add("EARSHOT_RUNNER_TOKEN", hubs.Token)
	resolver := options.learnSecrets(ctx)
	takeBack := options.Data.LendRoom()
	local, err := runner.Open(options.forRunner(resolver, hubs.Hubs...))
	if takeBack(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, local.Close()) }()
	stop, err := (&reloader{Options: options, live: config.NewLive(options.Config), resolver: resolver, runner: local}).serve()
	if err != nil {
		// A runner on a full disk must still start.
		slog.Warn("this runner cannot be reloaded until it is restarted", "error", err)
	} else {
		defer func() { err = errors.Join(err, stop()) }()
	}
	if hubs.Identity, err = options.Data.RunnerIdentity(); err != nil {
		return err
	}
	dialer, err := wire.NewDialer(hubs)
	if err != nil {
		return err
	}
	return dialer.Serve(ctx, local)
}

// forRunner returns the options of a runner whose hubs have these URLs.
func (o Options) forRunner(resolver *secret.Resolver, hubs ...string) runner.Options {
	return runner.Options{
		Config: o.Config, DataDir: string(o.Data), Workspace: o.Workspace,
		Resolver: resolver, Secrets: o.Secrets, HubPorts: wire.Ports(hubs...),
	}
}
