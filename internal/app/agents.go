package app

import (
	"context"
	"slices"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/codehost"
	"earshot/internal/hub/console"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/memory/earlier"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/ops/prune"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/oversight/fallback"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/oversight/watchdog"
	"earshot/internal/hub/router"
	"earshot/internal/hub/store"
	"earshot/internal/hub/worker"
	"earshot/internal/hub/worker/workspace"
)

// agents is what features add to the Router and to Workers.
type agents struct {
	routerTools, workerTools []agent.Tool
	// routerActs and workerActs are tools that are not offered while Earshot only observes.
	routerActs, workerActs []agent.Tool
	drafts                 agent.Drafts
}

func (h *Hub) wireAgents(context.Context) error {
	workspaces := &workspace.Keeper{DB: h.db, Config: h.live, Find: h.runners.Get}
	meter := pause.Meter(h.db, h.live)
	fallbacks := &fallback.Switch{DB: h.db, Config: h.live, Models: h.Models}
	dog := &watchdog.Watchdog{DB: h.db, Models: h.Models, Meter: meter}
	onHosts := &codehost.Tools{DB: h.db, Config: h.live, Hosts: h.readableHosts}
	scheduler := &agent.Scheduler{
		DB: h.db, Config: h.live, Drafts: &h.agents.drafts, Notes: notes.Shown{},
		Roles: map[string]agent.Role{
			mailbox.RouterRole: live(func() agent.Role {
				return &router.Role{
					DB: h.db, Config: h.live, Models: h.Models, Hosts: h.codeHosts(),
					Tools: slices.Concat(h.offered(h.agents.routerTools, h.agents.routerActs, h.office().RouterTool()), onHosts.ForRouter()),
				}
			}),
			mailbox.WorkerRole: live(func() agent.Role {
				return &worker.Role{
					Keeper: workspaces, Models: h.Models, Hosts: h.codeHosts(),
					Shared: slices.Concat(h.offered(h.agents.workerTools, h.agents.workerActs, h.office().WorkerTool()), onHosts.ForWorker()),
				}
			}),
		},
		// Before every step, in this order.
		Checks: []agent.Check{
			pause.Check(h.db),    // is everything paused?
			dog.Check,            // is the Worker going in circles?
			workspaces.Ready,     // is its clone there, up to date and set up?
			onHosts.Brief,        // does it know its pull request or issue?
			earlier.Tackle(h.db), // is it known which tests it works on?
		},
		// Around every model call, innermost first.
		Wrappers: []agent.Wrapper{
			fallbacks.Wrap, // take another model while this one is down
			meter.Wrap,     // check the caps, and count the cost
		},
	}
	h.tasks = append(h.tasks, scheduler.Run)
	h.runners.Sessions = append(h.runners.Sessions, jobs.Dispatcher(h.db, crew.Mark), crew.Session(h.db), workspaces.Session(),
		crew.WatchConflicts(h.db, h.live))
	h.background(func(ctx context.Context) { workspace.WatchAbsences(ctx, h.db) })
	h.background(func(ctx context.Context) {
		prune.Hourly(ctx, h.db, store.PruneEvents, outbox.PruneSent, console.PrunePasses, attach.PruneScaled, crew.StopIdleServices)
	})
	h.background(h.tidy)
	h.background(dog.Run)
	h.background(func(ctx context.Context) { earlier.ReadHistory(ctx, h.db) })
	h.api.AddOversight(h.live)
	h.api.AddEval(meter)
	return nil
}

func (h *Hub) modelNames(ctx context.Context) (routerModel, workerModel string, err error) {
	if routerModel, err = h.Models.Router(ctx); err != nil {
		return "", "", err
	}
	workerModel, err = h.Models.Worker(ctx, "")
	return routerModel, workerModel, err
}
