package app

import (
	"context"
	"fmt"

	"earshot/internal/datadir"
	"earshot/internal/hub/model/providers"
	"earshot/internal/runner"
)

// Exec runs a program confined and, if modelKeys is set, with a placeholder for
// each provider's key. It returns the exit code.
func Exec(ctx context.Context, options Options, program runner.Program, modelKeys bool) (int, error) {
	resolver := options.learnSecrets(ctx)
	// A broker in another process has only the credentials of its own configuration.
	if modelKeys && options.Config.Broker.Socket == "" {
		catalog, err := providers.New(options.Config, "", resolver.Resolve)
		if err != nil {
			return 0, err
		}
		program.ModelKeys = catalog.Credentials(ctx, func(provider string, err error) {
			program.Tell(fmt.Sprintf("the key of the provider %s is left out: %v", provider, err))
		})
	}
	hub, _ := options.Data.Read(datadir.URL) // there may be none
	return runner.Exec(ctx, options.forRunner(resolver, hub), program)
}
