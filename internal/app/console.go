package app

import (
	"cmp"
	"context"

	"earshot/internal/hub/console"
)

func (h *Hub) wireConsole(context.Context) error {
	h.console = console.New(console.Options{
		DB: h.db, Tokens: h.tokens, API: h.api, URL: h.URL, PublicURL: cmp.Or(h.Config.Hub.URL, h.URL),
		Drafts: &h.agents.drafts, Models: h.modelNames,
	})
	h.api.AddConsole(h.console)
	return nil
}

// SignInLink returns a link that signs the owner in to the console.
func (h *Hub) SignInLink() string { return h.console.OwnerLink(context.Background()) }
