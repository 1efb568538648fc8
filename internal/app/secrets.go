package app

import (
	"context"

	"earshot/internal/config"
	"earshot/internal/hub/model/providers"
	"earshot/internal/secret"
)

// learnSecrets returns a resolver that has read every known reference, so that
// the scrubber hides a value even before its first use.
func (o Options) learnSecrets(ctx context.Context) *secret.Resolver {
	resolver := secret.NewResolver(string(o.Data), o.Secrets)
	resolver.Learn(ctx, append(providers.KeyReferences(), o.Config.References...))
	return resolver
}

// MissingKey returns the providers of which one's key would give Earshot a model.
func MissingKey(ctx context.Context, options Options) []providers.Preset {
	return providers.MissingKey(ctx, options.Config, options.Model, secret.NewResolver(string(options.Data), options.Secrets).Resolve)
}

// CheckModels returns the default models, and what is wrong with them or their keys.
func CheckModels(ctx context.Context, cfg *config.Config, resolver *secret.Resolver) (router, worker string, err error) {
	catalog, err := providers.New(cfg, "", resolver.Resolve)
	if err != nil {
		return "", "", err
	}
	return catalog.Check(ctx)
}
