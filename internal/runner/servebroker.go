package runner

import (
	"context"
	"fmt"
	"path/filepath"

	"earshot/internal/config"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/oauth"
)

// ServeBroker runs a broker alone until ctx ends, for runners that name its
// socket in [broker]. It calls ready once it listens.
func ServeBroker(ctx context.Context, options Options, at config.Broker, listen string, ready func(broker.Info)) error {
	token, err := options.Resolver.Resolve(ctx, at.Token)
	if err != nil {
		return fmt.Errorf("read the token in [broker]: %w", err)
	}
	if len(token) < broker.MinToken {
		return fmt.Errorf("the token in [broker] must have at least %d characters", broker.MinToken)
	}
	own, err := broker.Open(broker.Options{
		Credentials: options.Config.Credentials, StateDir: filepath.Join(options.DataDir, "broker"),
		Resolve: options.Resolver.Resolve, Secrets: options.Secrets, Listen: listen, SocketDir: confine.ProxyDir(at.Socket),
		CacheSize: options.Config.Runner.PackageCacheMB << 20, Logins: oauth.NewStore(options.Resolver, options.Secrets),
	})
	if err != nil {
		return err
	}
	defer own.Close()
	listener, err := broker.ListenSocket(at.Socket)
	if err != nil {
		return err
	}
	info, _ := own.Describe(ctx) // only a client's can fail
	ready(info)
	return broker.ServeControl(ctx, listener, own, token)
}
