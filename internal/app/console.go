package app

import (
	"cmp"
	"context"

	"earshot/internal/hub/console"
)

func (h *Hub) wireConsole(context.Context) error {
	h.console = console.New(console.Options{API: h.api, URL: h.URL, PublicURL: cmp.Or(h.Config.Hub.URL, h.URL), Drafts: &h.agents.drafts})
	h.api.AddConsole(h.console)
	return nil
}

// SignInLink returns a link that signs the owner in to the console.
func (h *Hub) SignInLink() string { return h.console.OwnerLink(context.Background()) }
