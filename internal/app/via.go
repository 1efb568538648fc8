package app

import (
	"context"
	"net/http"
	"time"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model/via"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
)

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
