package app

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"earshot/internal/hub/model/providers"
	"earshot/internal/link"
	"earshot/internal/runner"
	"earshot/internal/secret"
)

// A KeySlot is a provider, and the name under which its key is looked for.
type KeySlot struct{ Provider, Variable string }

// MissingKey returns the providers of which one's key would give Earshot a
// model. It returns none if there is a key, or if the configuration says where one is.
func MissingKey(ctx context.Context, options Options) []KeySlot {
	resolver := secret.NewResolver(string(options.Data), options.Secrets)
	named, _, _ := strings.Cut(cmp.Or(options.Model, options.Config.Worker.Model, options.Config.Router.Model), "/")
	if named == "" && len(options.Config.Providers) > 0 || options.Config.Providers[named].Key+options.Config.Providers[named].Via != "" {
		return nil
	}
	var slots []KeySlot
	for _, preset := range providers.Presets() {
		if preset.KeyVariable == "" || named != "" && named != preset.Name {
			continue
		}
		if slices.ContainsFunc([]string{"env:", "vault:"}, func(scheme string) bool {
			_, err := resolver.Resolve(ctx, scheme+preset.KeyVariable)
			return err == nil
		}) {
			return nil
		}
		slots = append(slots, KeySlot{preset.Name, preset.KeyVariable})
	}
	return slots
}

// StopUnattended stops a job that has outlived Earshot, and returns how it ended.
func StopUnattended(ctx context.Context, dataDir, id string) (link.JobState, error) {
	return runner.StopUnattended(ctx, dataDir, id)
}
