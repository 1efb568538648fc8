package app

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"earshot/internal/config"
	"earshot/internal/runner"
	"earshot/internal/runner/broker"
	"earshot/internal/secret"
)

// ServeBroker runs the broker alone until ctx ends. Once it listens, ready gets
// the section that leads a runner to it.
func ServeBroker(ctx context.Context, options Options, ready func(at config.Broker, info broker.Info)) error {
	dataDir, err := filepath.Abs(string(options.Data))
	if err != nil {
		return err
	}
	at := options.Config.Broker
	if at.Socket == "" {
		if at, err = defaultBroker(filepath.Join(dataDir, "broker")); err != nil {
			return err
		}
	}
	resolver := secret.NewResolver(dataDir, options.Secrets)
	learnSecrets(ctx, options.Config, resolver)
	return runner.ServeBroker(ctx, runner.Options{Config: options.Config, DataDir: dataDir, Resolver: resolver, Secrets: options.Secrets},
		at, options.Listen, func(info broker.Info) { ready(at, info) })
}

// defaultBroker keeps the socket in dir, with a token that is made on first use.
func defaultBroker(dir string) (config.Broker, error) {
	token := filepath.Join(dir, "token")
	at := config.Broker{Socket: filepath.Join(dir, "control.sock"), Token: "file:" + token}
	if _, err := os.Stat(token); !errors.Is(err, fs.ErrNotExist) {
		return at, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return at, err
	}
	return at, os.WriteFile(token, []byte(rand.Text()+"\n"), 0o600)
}
