package app

import (
	"context"
	"slices"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/places/post"
)

// A liveRole is made anew for each step's brief, as a reload changes its tools and code hosts.
type liveRole struct {
	agent.Role
	now func() agent.Role
}

func live(now func() agent.Role) agent.Role { return liveRole{now(), now} }

func (r liveRole) Brief(ctx context.Context, a agent.Agent) (agent.Brief, error) {
	return r.now().Brief(ctx, a)
}

// offered returns the tools of a role. Those that act are left out while Earshot only observes.
func (h *Hub) offered(always, acting []agent.Tool, fresh ...agent.Tool) []agent.Tool {
	if h.live.Now().Gate.Observing() {
		return always
	}
	return slices.Concat(always, acting, fresh)
}

// office posts in places. Its tools name those, so they are made afresh for each step.
func (h *Hub) office() *post.Office {
	return &post.Office{DB: h.db, Config: h.live, Channels: Schema().Channels}
}

// codeHosts returns the hosts that agents can act on now.
func (h *Hub) codeHosts() locate.Hosts {
	if h.live.Now().Gate.Observing() {
		return nil
	}
	return h.readableHosts()
}

// readableHosts returns all that the hub has a token for.
func (h *Hub) readableHosts() (hosts locate.Hosts) {
	cfg := h.live.Now()
	for _, each := range channels {
		forge := channel.As[channel.Forge](&h.intake.Channels, each.Name)
		if forge == nil || each.Publishes == nil {
			continue
		}
		if site, can := each.Publishes(cfg); can {
			hosts = append(hosts, &locate.Host{Intake: h.intake, Source: each.Name, Forge: forge, Site: site})
		}
	}
	return hosts
}
