package app

import (
	"context"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/model/providers"
	"earshot/internal/secret"
)

// learnSecrets resolves every known reference once, so that the scrubber hides
// a value even before its first use. One that is missing is reported where it
// is needed.
func learnSecrets(ctx context.Context, cfg *config.Config, resolver *secret.Resolver) {
	for _, preset := range providers.Presets() {
		if preset.KeyVariable != "" {
			_, _ = resolver.Resolve(ctx, "env:"+preset.KeyVariable)
		}
	}
	for _, reference := range cfg.References {
		if strings.HasPrefix(reference, "op://") {
			// The password manager may wait for a person, which must not hold up the start.
			go func() { _, _ = resolver.Resolve(ctx, reference) }()
		} else {
			_, _ = resolver.Resolve(ctx, reference)
		}
	}
}
