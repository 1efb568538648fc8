package app

import (
	"cmp"
	"context"

	"earshot/internal/hub/console"
	"earshot/internal/hub/runners"
	"earshot/internal/runner"
)

func (h *Hub) wireConsole(context.Context) error {
	h.console = console.New(console.Options{
		DB: h.db, Tokens: h.tokens, API: h.api, URL: h.URL, PublicURL: cmp.Or(h.Config.Hub.URL, h.URL),
		Drafts: &h.agents.drafts, Models: h.modelNames, Vault: h.localVault,
	})
	h.api.AddConsole(h.console)
	return nil
}

// SignInLink returns a link that signs the owner in to the console.
func (h *Hub) SignInLink() string { return h.console.OwnerLink(context.Background()) }

// localVault is nil unless a runner shares this process, and so the data folder.
func (h *Hub) localVault(known []runners.Runner) console.Vault {
	for _, each := range known {
		connected, _ := h.runners.Get(each.Name)
		if _, local := connected.(*runner.Runner); local {
			return h.resolver
		}
	}
	return nil
}
