package doctor

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"earshot/internal/config"
	"earshot/internal/redact"
	"earshot/internal/runner/oauth"
	"earshot/internal/secret"
)

// checkLogins tries, side by side, each MCP server that may want a login. Only a
// renewal can tell whether an idle login has ended, so one that is due is made.
func checkLogins(ctx context.Context, cfg *config.Config, resolver *secret.Resolver, secrets *redact.Set, limit time.Duration) []Check {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	logins := oauth.NewStore(resolver, secrets)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.MCP)), func(name string) bool { return !cfg.MCP[name].TakesLogin() })
	return sideBySide(names, func(name string) []Check { return []Check{checkLogin(ctx, cfg, resolver, logins, name)} })
}

func checkLogin(ctx context.Context, cfg *config.Config, resolver *secret.Resolver, logins *oauth.Store, name string) Check {
	title := "mcp." + name
	section, err := cfg.MCP[name].Resolved(func(reference string) (string, error) { return resolver.Resolve(ctx, reference) })
	if err != nil {
		return checked(title, "", err)
	}
	loggedIn, err := logins.Check(ctx, http.DefaultTransport, oauth.Server{Name: name, MCPServer: section})
	switch _, needed := errors.AsType[*oauth.LoginError](err); {
	case needed && cfg.Broker.Socket != "":
		return checked(title, "", err).warn("The broker's own vault counts. If it has another data folder, log in and run doctor with that.")
	case needed:
		return checked(title, "", err)
	case err != nil:
		return checked(title, "", err).warn("Whether it needs a login is not known. Check its url and the network.")
	case loggedIn:
		return checked(title, "logged in", nil)
	}
	return checked(title, "asks for no login", nil)
}
