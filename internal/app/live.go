package app

import (
	"earshot/internal/config"
	"earshot/internal/doctor"
	"earshot/internal/hub/model/providers"
	"earshot/internal/secret"
)

// liveModels returns what lets the doctor call the models, or nil if it is not to.
func liveModels(live bool) doctor.Live {
	if !live {
		return nil
	}
	return func(cfg *config.Config, resolver *secret.Resolver) (doctor.Catalog, error) {
		return providers.New(cfg, "", resolver.Resolve)
	}
}
