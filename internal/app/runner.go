package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"earshot/internal/datadir"
	"earshot/internal/link/wire"
	"earshot/internal/runner"
	"earshot/internal/secret"
)

// identityFile is in the runner's own part of the data folder, and so stays
// with its clones and jobs.
const identityFile = "runner/identity"

// RunRunner runs a runner for hubs elsewhere, until ctx ends or one of them
// refuses it for good. Its jobs go on either way.
func RunRunner(ctx context.Context, options Options, hubs wire.Options) error {
	data, err := filepath.Abs(string(options.Data))
	if err != nil {
		return err
	}
	// A mistake in the options is reported before anything is made.
	if _, err := wire.NewDialer(hubs); err != nil {
		return err
	}
	options.Secrets.Add("EARSHOT_RUNNER_TOKEN", hubs.Token)
	resolver := secret.NewResolver(data, options.Secrets)
	learnSecrets(ctx, options.Config, resolver)
	takeBack := datadir.Dir(data).LendRoom()
	local, err := runner.Open(runner.Options{
		Config: options.Config, DataDir: data, Workspace: options.Workspace, Resolver: resolver, Secrets: options.Secrets,
		HubPorts: wire.Ports(hubs.Hubs...),
	})
	if takeBack(); err != nil {
		return err
	}
	var dialer *wire.Dialer
	if hubs.Identity, err = runnerIdentity(datadir.Dir(data)); err == nil {
		dialer, err = wire.NewDialer(hubs)
	}
	if err == nil {
		err = dialer.Serve(ctx, local)
	}
	return errors.Join(err, local.Close())
}

// runnerIdentity returns the secret by which a hub knows this runner again.
func runnerIdentity(data datadir.Dir) (string, error) {
	identity, err := data.Read(identityFile)
	if identity == "" && err == nil {
		identity = rand.Text()
		err = errors.Join(os.MkdirAll(filepath.Dir(data.Path(identityFile)), 0o700), data.Write(identityFile, identity))
	}
	if err != nil {
		return "", fmt.Errorf("keep the runner's identity: %w", err)
	}
	return identity, nil
}
