package app

import (
	"context"
	"maps"
	"slices"
	"time"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/doctor"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/webhook"
	"earshot/internal/hub/model/providers"
)

// Doctor looks at what Earshot needs and what protects it. The channels have limit to answer.
func Doctor(ctx context.Context, load func() (*config.Config, error), data datadir.Dir, limit time.Duration, live bool) []doctor.Check {
	return doctor.Run(ctx, doctor.Options{
		Load: load, Data: data, Models: providers.Check, Search: providers.CheckEmbedding, Channels: channelsToTry, Limit: limit,
		Live: liveModels(live),
	})
}

func channelsToTry(cfg *config.Config) (all []doctor.Channel) {
	for _, each := range channels {
		if !cfg.HasChannel(each.Name) {
			continue
		}
		all = append(all, doctor.Channel{
			Name: each.Name, TrustsNobody: len(cfg.TrustedOn(each.Name)) == 0, Addresses: addressesOn(cfg, each.Name),
			Open: func(resolve channel.Resolver) (any, error) { return each.Open(cfg, nil, resolve) },
		})
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Hooks)) {
		all = append(all, doctor.Channel{Name: "hooks." + name, Open: func(resolve channel.Resolver) (any, error) {
			return webhook.New(name, cfg.Hooks[name], nil, resolve), nil
		}})
	}
	return all
}

// addressesOn returns where the configuration has Earshot post on a channel, by the section that says so.
func addressesOn(cfg *config.Config, source string) map[string]string {
	addresses := map[string]string{}
	for name := range cfg.Schedules {
		if own, _ := cfg.Place("schedules." + name); own.Target.To.Channel == source {
			addresses["schedules."+name] = own.Target.To.To
		}
	}
	for name, place := range cfg.Places {
		if place.Target.To.Channel == source {
			addresses["places."+name] = place.Target.To.To
		}
	}
	return addresses
}
