package app

import (
	"cmp"
	"context"
	"log/slog"

	"earshot/internal/hub/console"
	"earshot/internal/hub/runners"
	"earshot/internal/runner"
	"earshot/internal/secret"
)

func (h *Hub) wireConsole(context.Context) error {
	public := cmp.Or(h.Config.Hub.URL, h.URL)
	pages := console.New(console.Options{
		DB: h.db, Tokens: h.api.Tokens, API: h.api, URL: h.URL, PublicURL: public,
		Drafts: &h.agents.drafts, Models: h.modelNames, Vault: h.localVault,
	})
	h.api.AddConsole(pages)
	h.signInLink = func() string {
		link, err := pages.SignInLink(context.Background(), h.Token)
		if err != nil {
			slog.Warn("no sign-in link could be made; try `earshot console`", "error", err)
			return public + "/ui/"
		}
		return link
	}
	return nil
}

// SignInLink returns a fresh one-time link that signs the owner in to the
// console or, if none can be stored, the address of its sign-in page.
func (h *Hub) SignInLink() string { return h.signInLink() }

// localVault is nil unless a runner shares this process, and so the data folder.
func (h *Hub) localVault(known []runners.Runner) console.Vault {
	for _, each := range known {
		connected, _ := h.runners.Get(each.Name)
		if _, local := connected.(*runner.Runner); local {
			return resolvedVault{secret.OpenVault(string(h.Data)), h.resolver}
		}
	}
	return nil
}

// A resolvedVault has each new value hidden from then on, before its first use.
type resolvedVault struct {
	*secret.Vault
	resolver *secret.Resolver
}

func (v resolvedVault) Set(name, value string) error {
	if err := v.Vault.Set(name, value); err != nil {
		return err
	}
	_, err := v.resolver.Resolve(context.Background(), "vault:"+name)
	return err
}
