package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// A LoginError says that only a new login helps. It has no word from outside.
type LoginError struct{ name, why string }

func (e *LoginError) Error() string {
	return fmt.Sprintf("%s; the owner must run `earshot mcp login %s`", e.why, e.name)
}

const (
	wanted  = "it wants a login"
	ended   = "its login has ended"
	tooWeak = "it wants more permissions than its login has"
)

// ErrNotRenewed means that a login could not be renewed for now, and is kept.
var ErrNotRenewed = errors.New("its login could not be renewed just now, and is kept")

// Send makes a request with the token of a login, if that is for the request's
// address, and else as it is. After a 401 it renews the token and tries once
// more, so a request with a body needs GetBody.
func (s *Store) Send(transport http.RoundTripper, name string, req *http.Request) (*http.Response, error) {
	g, unread := s.load(name)
	if !g.isFor(req.URL) {
		// A vault that cannot be read is no fault until the server asks for a login.
		resp, err := transport.RoundTrip(req)
		if err != nil || !WantsLogin(resp) {
			return resp, err
		}
		resp.Body.Close()
		return nil, noLogin(name, g, unread)
	}
	for rejected := ""; ; {
		token, err := s.token(transport, name, req, g, rejected)
		if err != nil {
			return nil, err
		}
		out := req.Clone(req.Context())
		out.Header.Set("Authorization", "Bearer "+token)
		if rejected != "" && req.GetBody != nil {
			if out.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		resp, err := transport.RoundTrip(out)
		if err != nil || !WantsLogin(resp) {
			return resp, err
		}
		resp.Body.Close()
		if lacksScope(resp) {
			return nil, s.noteMissing(name, req, scopesIn(challengeOf(resp)["scope"]))
		}
		if rejected != "" {
			return nil, &LoginError{name, "it refuses its login, even when that is renewed"}
		}
		rejected = token
	}
}

// noLogin explains the lack of a login that fits.
func noLogin(name string, other *grant, unread error) error {
	switch {
	case errors.Is(unread, errDamaged):
		return &LoginError{name, unread.Error()}
	case unread != nil:
		return &LoginError{name, fmt.Sprintf("%s, and the vault must open first (%v)", wanted, unread)}
	case other != nil:
		return &LoginError{name, "its url has changed since the login"}
	}
	return &LoginError{name, wanted}
}

// noteMissing has the next login ask for these scopes too.
func (s *Store) noteMissing(name string, req *http.Request, scopes []string) error {
	unlock, err := s.lock(req.Context(), name)
	if err != nil {
		return err
	}
	defer unlock()
	g, err := s.load(name)
	if g.isFor(req.URL) && !slices.Equal(union(g.Missing, scopes), g.Missing) {
		g.Missing = union(g.Missing, scopes)
		err = s.save(name, g)
	}
	return errors.Join(&LoginError{name, tooWeak}, err)
}

// Check asks a server whether it lets the caller in.
func (s *Store) Check(ctx context.Context, transport http.RoundTripper, server Server) (loggedIn bool, err error) {
	req, err := server.probe(ctx)
	if err != nil {
		return false, err
	}
	resp, err := s.Send(transport, server.Name, req)
	if err != nil {
		return false, err
	}
	resp.Body.Close()
	// A server that lets the caller in may still miss a session, or a newer revision's headers.
	if resp.StatusCode/100 != 2 && resp.StatusCode != http.StatusBadRequest {
		return false, fmt.Errorf("it answered HTTP %d", resp.StatusCode)
	}
	return s.Has(server.Name, req.URL), nil
}

// WantsLogin reports whether an answer asks for a token, or for a better one.
func WantsLogin(resp *http.Response) bool {
	return resp.StatusCode == http.StatusUnauthorized || lacksScope(resp)
}

func lacksScope(resp *http.Response) bool {
	return resp.StatusCode == http.StatusForbidden && challengeOf(resp)["error"] == "insufficient_scope"
}

// challengeOf returns the parameters of an answer's Bearer challenge.
func challengeOf(resp *http.Response) map[string]string {
	for _, header := range resp.Header.Values("WWW-Authenticate") {
		// The parser gives up at an empty value, such as a realm's.
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{strings.ReplaceAll(header, `=""`, `=" "`)})
		for _, challenge := range challenges {
			if challenge.Scheme == "bearer" {
				return challenge.Params
			}
		}
	}
	return nil
}

const (
	maxScopes      = 100
	maxScopeLength = 200
)

// scopesIn leaves out what cannot be a scope.
func scopesIn(lists ...string) []string {
	return slices.DeleteFunc(strings.Fields(strings.Join(lists, " ")), func(scope string) bool {
		return len(scope) > maxScopeLength || strings.ContainsFunc(scope, func(r rune) bool { return r < '!' || r > '~' })
	})
}

func union(lists ...[]string) (all []string) {
	for _, scope := range slices.Concat(lists...) {
		if len(all) < maxScopes && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}
