package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"earshot/internal/datadir"
	"earshot/internal/hub/access"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/console"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/mcp"
	"earshot/internal/hub/model/via"
	"earshot/internal/hub/ops/metrics"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/schedule"
	"earshot/internal/hub/store"
	"earshot/internal/link"
)

func (h *Hub) wireApprovals(context.Context) error {
	h.runners.Sessions = append(h.runners.Sessions, approvals.Session(h.db))
	h.api.AddApprovals()
	answering := channelNames(func(c channel.Definition) bool { return c.AnswersApprovals })
	h.background(func(ctx context.Context) { approvals.Run(ctx, h.db, h.live, answering...) })
	return nil
}

func (h *Hub) wireSchedules(ctx context.Context) error {
	h.clock = &schedule.Clock{DB: h.db, Intake: h.intake}
	if err := h.clock.Configure(ctx, h.Config.Schedules); err != nil {
		return fmt.Errorf("store the schedules: %w", err)
	}
	h.background(h.clock.Run)
	h.api.AddSchedules()
	h.agents.routerActs = append(h.agents.routerActs, schedule.RouterTool(h.live))
	h.agents.workerActs = append(h.agents.workerActs, schedule.WorkerTool(h.live))
	return nil
}

func (h *Hub) wireCluster(ctx context.Context) error {
	h.closers = append(h.closers, h.api.AddRunners())
	h.api.AddOperations(h.listener.Draining, &metrics.Metrics{DB: h.db, Runners: h.runners})
	if h.db.Shared() {
		h.background(func(ctx context.Context) { runners.Sweep(ctx, h.db) })
	}
	h.runners.Traces = &runners.Traces{DB: h.db, Secrets: h.Secrets}
	h.background(h.runners.Traces.Follow)
	return errors.Join(h.runners.Traces.Load(ctx), runners.Reset(ctx, h.db))
}

func (h *Hub) wireSeal(ctx context.Context) error {
	if h.db.Shared() {
		if err := h.db.JoinSeal(ctx, h.Data.Path(datadir.Database+store.SealSuffix), h.Token); err != nil {
			return fmt.Errorf("share the sealing key: %w", err)
		}
		h.background(h.db.ShareKeys)
	}
	// A hub on a full disk must still start.
	if err := jobs.SealStored(ctx, h.db); err != nil {
		slog.Warn("stored commands could not be sealed; the next start tries again", "error", err)
	}
	h.background(func(ctx context.Context) { agent.SealStored(ctx, h.db) })
	return nil
}

// wireVia sends the calls of each provider that names a runner through that runner.
func (h *Hub) wireVia(context.Context) error {
	gather := 50 * time.Millisecond
	if h.db.Shared() {
		// A piece that crosses from another hub costs three writes.
		gather = 500 * time.Millisecond
	}
	h.catalog.Transports = map[string]http.RoundTripper{}
	needed := map[string]bool{}
	for name, provider := range h.Config.Providers {
		if provider.Via != "" {
			h.catalog.Transports[name] = &via.Transport{Provider: name, Runner: provider.Via, Find: h.runners.Get, Gather: gather}
			needed[provider.Via] = true
		}
	}
	hasten := func(ctx context.Context, info link.Info, _ link.Runner) {
		if needed[info.Name] {
			// Failing this, agents go on at the end of their back-off.
			_ = h.db.Write(ctx, func(tx *store.Tx) error { return mailbox.Hasten(tx, mailbox.ForProvider) })
		}
	}
	h.runners.Sessions = append(h.runners.Sessions, runners.Session{Topic: "via", Run: hasten})
	return nil
}

func (h *Hub) wireMCP(context.Context) error {
	server := mcp.New(mcp.Options{DB: h.db, Intake: h.intake, API: h.api})
	h.api.Mount("/mcp", server, access.Read, access.Send, access.Jobs)
	return nil
}

func (h *Hub) wireConsole(context.Context) error {
	h.console = console.New(console.Options{API: h.api, URL: h.URL, PublicURL: cmp.Or(h.Config.Hub.URL, h.URL), Drafts: &h.agents.drafts})
	h.api.AddConsole(h.console)
	return nil
}

// SignInLink returns a link that signs the owner in to the console.
func (h *Hub) SignInLink() string { return h.console.OwnerLink(context.Background()) }
