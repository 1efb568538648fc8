package app

import (
	"context"

	"earshot/internal/hub/model/providers"
	"earshot/internal/secret"
)

// learnSecrets returns a resolver that has read every known reference, so that
// the scrubber hides a value even before its first use.
func (o Options) learnSecrets(ctx context.Context) *secret.Resolver {
	resolver := secret.NewResolver(string(o.Data), o.Secrets)
	resolver.Learn(ctx, append(providers.KeyReferences(), o.Config.References()...))
	return resolver
}

// MissingKey returns the providers of which one's key would give Earshot a model.
func MissingKey(ctx context.Context, options Options) []providers.Preset {
	return providers.MissingKey(ctx, options.Config, options.Model, secret.NewResolver(string(options.Data), options.Secrets).Resolve)
}
