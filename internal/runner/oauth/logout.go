package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"earshot/internal/secret"
)

// Errors of [Store.Logout]. After ErrNotRevoked, the login is out of the vault all the same.
var (
	ErrNoLogin    = errors.New("there is no login")
	ErrNotRevoked = errors.New("its tokens were not revoked")
)

// Logout takes a login out of the vault, and has its issuer revoke it.
func (s *Store) Logout(ctx context.Context, transport http.RoundTripper, name string) error {
	if g, err := s.load(name); g == nil && !errors.Is(err, errDamaged) {
		return cmp.Or(err, ErrNoLogin)
	}
	unlock, err := s.lock(ctx, name)
	if err != nil {
		return err
	}
	g, unread := s.load(name)
	err = s.vault.Remove(secret.LoginPrefix + name)
	unlock()
	switch {
	case err != nil:
		return err
	case g == nil:
		return fmt.Errorf("%w: %w", ErrNotRevoked, unread)
	case g.RevokeURL == "":
		return fmt.Errorf("%w: %s offers no revocation", ErrNotRevoked, s.quote(g.Issuer))
	}
	if err := s.revoke(ctx, transport, g); err != nil {
		return fmt.Errorf("%w: %s", ErrNotRevoked, s.quote(err.Error()))
	}
	return nil
}

// revoke names both tokens, as an issuer need not end one with the other.
func (s *Store) revoke(ctx context.Context, transport http.RoundTripper, g *grant) error {
	clientSecret, err := s.clientSecret(ctx, g)
	if err != nil {
		return err
	}
	server, err := url.Parse(g.Resource)
	if err != nil {
		return err
	}
	send := func(kind, token string) error {
		form := url.Values{"token": {token}, "token_type_hint": {kind}}
		if !g.Basic {
			// Some issuers want the secret's field even of a client that has none.
			form.Set("client_secret", "")
		}
		_, err := g.postForm(ctx, guarded(transport, server), g.RevokeURL, clientSecret, form)
		if refused, ok := errors.AsType[*refusal](err); ok {
			return fmt.Errorf("%s answered %w", g.Issuer, refused)
		}
		return err
	}
	if g.Secrets.Refresh == "" {
		return send("access_token", g.Secrets.Access)
	}
	err = send("refresh_token", g.Secrets.Refresh)
	_ = send("access_token", g.Secrets.Access) // Not every issuer can revoke these, and they run out.
	return err
}
