package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// pause spares calls the wait for a failing token endpoint while their token is still good.
const pause = 30 * time.Second

// A setback is a renewal that failed.
type setback struct {
	// refresh is the token that it was made with.
	refresh string
	at      time.Time
	err     error
	// unsaved is what the vault should hold, if it could not be written.
	unsaved *grant
}

// token returns an access token for a request, other than the one that was just rejected.
func (s *Store) token(transport http.RoundTripper, name string, req *http.Request, seen *grant, rejected string) (string, error) {
	if rejected == "" && !passed(seen.RenewAt) {
		return seen.Secrets.Access, nil
	}
	began := time.Now()
	unlock, err := s.lock(req.Context(), name)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNotRenewed, err)
	}
	defer unlock()
	// Whoever had the lock may have renewed, replaced or ended the login.
	g, err := s.load(name)
	if !g.isFor(req.URL) {
		return "", noLogin(name, g, err)
	}
	last := s.setbackOf(name, g)
	if last.unsaved != nil {
		if err := s.save(name, last.unsaved); err != nil {
			return "", fmt.Errorf("%w: %w", ErrNotRenewed, err)
		}
		s.setbacks.Delete(name)
		g, last = last.unsaved, &setback{}
	}
	usable := func() bool { return g.Secrets.Access != rejected && !passed(g.Expires) }
	switch {
	case usable() && (!passed(g.RenewAt) || time.Since(last.at) < pause):
	case g.Secrets.Refresh == "":
		err = &LoginError{name, ended}
	case last.at.After(began):
		err = last.err // Calls that waited for one try share its outcome.
	default:
		err = s.renew(req.Context(), guarded(transport, req.URL), name, g)
	}
	if err != nil && !usable() {
		return "", err
	}
	return g.Secrets.Access, nil
}

func (s *Store) setbackOf(name string, g *grant) *setback {
	if found, ok := s.setbacks.Load(name); ok && found.(*setback).refresh == g.Secrets.Refresh {
		return found.(*setback)
	}
	return &setback{}
}

// renew spends the refresh token, and changes g only once the vault has the outcome.
func (s *Store) renew(ctx context.Context, client *http.Client, name string, g *grant) error {
	clientSecret, err := s.clientSecret(ctx, g)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotRenewed, err)
	}
	s.renewing.RLock()
	defer s.renewing.RUnlock()
	if s.closed {
		return fmt.Errorf("%w: Earshot is stopping", ErrNotRenewed)
	}
	// A vault that cannot be written must show before the token is spent.
	if err := s.save(name, g); err != nil {
		return fmt.Errorf("%w: %w", ErrNotRenewed, err)
	}
	// A caller that gives up must not take the only copy of the new token with it.
	token, err := g.askForToken(context.WithoutCancel(ctx), client, clientSecret,
		url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Secrets.Refresh}})
	next := *g
	if err != nil {
		err = s.explainRenewal(name, &next, err)
	} else if err = next.take(token); err != nil {
		next.Secrets.Refresh, err = "", &LoginError{name, err.Error()}
	}
	failure := &setback{refresh: g.Secrets.Refresh, at: time.Now(), err: err}
	if unsaved := s.save(name, &next); unsaved != nil {
		failure.unsaved, failure.err = &next, fmt.Errorf("%w: %w", ErrNotRenewed, unsaved)
	} else {
		*g = next
	}
	if s.setbacks.Delete(name); failure.err != nil {
		s.setbacks.Store(name, failure)
	}
	return failure.err
}

// explainRenewal drops the refresh token only if its issuer says that it is dead.
// The issuer's words are left out, since a Worker reads the error.
func (s *Store) explainRenewal(name string, g *grant, err error) error {
	answer, answered := errors.AsType[*refusal](err)
	if !answered {
		return fmt.Errorf("%w: the authorization server gave no token: %s", ErrNotRenewed, s.quote(err.Error()))
	}
	status := answer.status
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		answer.code == "" && status != http.StatusBadRequest && status != http.StatusUnauthorized,
		slices.Contains([]string{"temporarily_unavailable", "server_error", "slow_down"}, answer.code):
		return fmt.Errorf("%w: the authorization server answered HTTP %d", ErrNotRenewed, status)
	case answer.code == "invalid_grant":
		g.Secrets.Refresh = ""
	case answer.code == "invalid_client" && g.SecretRef != "":
		return &LoginError{name, "the authorization server refuses its client_id or client_secret"}
	}
	return &LoginError{name, ended}
}
