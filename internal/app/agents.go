package app

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/router"
	"earshot/internal/hub/worker"
)

// agents is what features add to the Router and to Workers.
type agents struct {
	routerTools, workerTools []agent.Tool
	// wrappers each add to both roles.
	wrappers []func(agent.Role) agent.Role
	drafts   agent.Drafts
}

func (h *Hub) wireAgents(context.Context) error {
	roles := map[string]agent.Role{
		mailbox.RouterRole: &router.Role{DB: h.db, Config: h.Config, Models: h.Models, Tools: h.agents.routerTools},
		mailbox.WorkerRole: &worker.Role{DB: h.db, Config: h.Config, Models: h.Models, Tools: h.agents.workerTools, Runners: h.runners},
	}
	for name := range roles {
		for _, wrap := range h.agents.wrappers {
			roles[name] = wrap(roles[name])
		}
	}
	scheduler := &agent.Scheduler{DB: h.db, Roles: roles, MaxWorkers: h.Config.Limits.Workers, Drafts: &h.agents.drafts}
	h.tasks = append(h.tasks, scheduler.Run)
	return nil
}

func (h *Hub) modelNames(ctx context.Context) (routerModel, workerModel string, err error) {
	if routerModel, err = h.Models.Router(ctx); err != nil {
		return "", "", err
	}
	workerModel, err = h.Models.Worker(ctx, "")
	return routerModel, workerModel, err
}
