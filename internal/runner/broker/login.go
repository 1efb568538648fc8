package broker

import (
	"errors"
	"net/http"

	"earshot/internal/runner/oauth"
)

// NeedsLogin is the [RefusalHeader] for an MCP server that only a new login opens.
const NeedsLogin = "needs_login"

// useLogin forwards the runner's request to an MCP server, with the token of its login if it has one.
func (b *Broker) useLogin(c *call) error {
	if err := c.readBody(); err != nil {
		return err
	}
	name := c.holder.Login
	if b.options.Logins.Has(name, c.target) {
		c.entry.Credential = "mcp." + name
	}
	if err := b.admitHost(c); err != nil {
		return err
	}
	out := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		b.awaitRunner(c.ctx)
		return b.out.roundTrip(r, true)
	})
	send := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		response, err := b.options.Logins.Send(out, name, r)
		if _, needed := errors.AsType[*oauth.LoginError](err); needed {
			return nil, refuse(http.StatusUnauthorized, NeedsLogin, "%v", err)
		} else if errors.Is(err, oauth.ErrNotRenewed) {
			return nil, refuse(http.StatusServiceUnavailable, "not_renewed", "%v", err)
		}
		return response, err
	})
	return b.exchange(c, send, c.outgoing(), b.respond, func(*http.Response) bool { return false })
}
