// Package oauth logs in to MCP servers, and keeps those logins alive.
//
// Start at [NewStore]. [Store.Login] runs MCP's authorization flow and puts the
// grant in the vault. [Store.Send] adds its token to a request for the address
// that it was given for, and to no other. No token is used before it is stored
// and hidden, and no error holds one.
package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"earshot/internal/public"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

const (
	grantVersion = 1
	// maxToken lets two tokens and the rest of a grant fit in one entry of the vault.
	maxToken = 16 << 10
)

// A grant is one login, as the vault holds it.
type grant struct {
	Version int `json:"version"`
	// Server is the fingerprint of the only address that gets the access token.
	Server   string `json:"server"`
	Resource string `json:"resource"`

	Issuer    string `json:"issuer"`
	TokenURL  string `json:"token_url"`
	RevokeURL string `json:"revoke_url,omitempty"`
	ClientID  string `json:"client_id"`
	// SecretRef stands for the secret of a client that the owner registered.
	SecretRef string `json:"secret_ref,omitempty"`
	// Basic says that the client's secret goes in a header, not in the form.
	Basic bool `json:"basic,omitempty"`

	// Scopes were asked for, and Missing are those that the server has demanded since.
	Scopes  []string `json:"scopes,omitempty"`
	Missing []string `json:"missing,omitempty"`

	Secrets struct {
		Access  string `json:"access_token,omitempty"`
		Refresh string `json:"refresh_token,omitempty"`
		Client  string `json:"client_secret,omitempty"`
	} `json:"secrets"`
	// RenewAt and Expires are zero if the access token has no stated end.
	RenewAt time.Time `json:"renew_at,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// take puts new tokens in the grant.
func (g *grant) take(got reply) error {
	if len(got.Access) > maxToken || len(got.Refresh) > maxToken || !httpguts.ValidHeaderFieldValue(got.Access) {
		return fmt.Errorf("its token is over %d KiB, or cannot be sent in a header", maxToken>>10)
	}
	g.Secrets.Access, g.Secrets.Refresh = got.Access, cmp.Or(got.Refresh, g.Secrets.Refresh)
	g.RenewAt, g.Expires = time.Time{}, time.Time{}
	if seconds, _ := strconv.ParseFloat(fmt.Sprint(got.Seconds), 64); seconds > 0 && seconds < math.MaxInt32 {
		life := time.Duration(seconds * float64(time.Second))
		g.RenewAt, g.Expires = time.Now().Add(life-life/5), time.Now().Add(life)
	}
	return nil
}

func passed(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

// fingerprint is the same for two spellings of one address. The address itself may hold a key.
func fingerprint(u *url.URL) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(origin(u)+cmp.Or(u.EscapedPath(), "/")+"?"+u.RawQuery)))
}

func origin(u *url.URL) string { return u.Scheme + "://" + public.HostPort(u.Scheme, u.Host) }

// A Store has the logins of one vault, by the names of their servers. Several
// goroutines and processes may use them at once.
type Store struct {
	vault   *secret.Vault
	resolve func(ctx context.Context, reference string) (string, error)
	secrets *redact.Set

	// setbacks maps a name to the *setback of its last renewal.
	setbacks sync.Map
	// renewing is read-locked through each renewal, and guards closed.
	renewing sync.RWMutex
	closed   bool
}

// NewStore returns a Store that adds each token to secrets.
func NewStore(resolver *secret.Resolver, secrets *redact.Set) *Store {
	return &Store{vault: resolver.Vault(), resolve: resolver.Resolve, secrets: secrets}
}

// Close waits for the renewals under way, whose answers cannot be had again.
func (s *Store) Close() {
	s.renewing.Lock()
	defer s.renewing.Unlock()
	s.closed = true
}

// Has reports whether there is a login for a server at this address, even one that has ended.
func (s *Store) Has(name string, address *url.URL) bool {
	g, _ := s.load(name)
	return g.isFor(address)
}

func (g *grant) isFor(address *url.URL) bool { return g != nil && g.Server == fingerprint(address) }

var errDamaged = errors.New("is damaged, or from a newer Earshot")

// load returns nil if there is no login.
func (s *Store) load(name string) (*grant, error) {
	text, err := s.vault.Get(secret.LoginPrefix + name)
	if errors.Is(err, secret.ErrNotSet) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	g := new(grant)
	if json.Unmarshal([]byte(text), g) != nil || g.Version != grantVersion {
		return nil, fmt.Errorf("vault:%s%s %w", secret.LoginPrefix, name, errDamaged)
	}
	s.hide(name, g)
	return g, nil
}

func (s *Store) save(name string, g *grant) error {
	s.hide(name, g)
	text, _ := json.Marshal(g) // It has only text, flags and times of this era.
	return s.vault.Set(secret.LoginPrefix+name, string(text))
}

func (s *Store) hide(name string, g *grant) {
	s.secrets.Add(secret.LoginPrefix+name+".access_token", g.Secrets.Access)
	s.secrets.Add(secret.LoginPrefix+name+".refresh_token", g.Secrets.Refresh)
	s.secrets.Add(secret.LoginPrefix+name+".client_secret", g.Secrets.Client)
}

// lock comes before every change of a login.
func (s *Store) lock(ctx context.Context, name string) (unlock func(), err error) {
	return s.vault.Lock(ctx, secret.LoginPrefix+name)
}

func (s *Store) clientSecret(ctx context.Context, g *grant) (string, error) {
	if g.SecretRef == "" {
		return g.Secrets.Client, nil
	}
	value, err := s.resolve(ctx, g.SecretRef)
	if err != nil {
		return "", fmt.Errorf("read client_secret: %w", err)
	}
	return value, nil
}
