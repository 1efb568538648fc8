// Package mint trades a long-lived secret for short-lived tokens.
//
// Start at [OAuth] or [GitHubApp]. A [Source] keeps one token and replaces it
// before it expires, when the secret changes, or when the service rejects it.
package mint

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"earshot/internal/appjwt"
	"earshot/internal/config"
)

const (
	timeout = 30 * time.Second
	// defaultLife is assumed where the service states none.
	defaultLife = 5 * time.Minute
	// pause keeps a failing or rejecting service from being asked on every request.
	pause = 5 * time.Second
)

// A Source hands out the present token of one credential.
type Source struct {
	mint func(ctx context.Context, secret string) (token string, life time.Duration, err error)

	mu            sync.Mutex
	secret, token string
	err           error
	minted, stale time.Time
}

// Token returns a token that is good now. Callers share one exchange.
func (s *Source) Token(ctx context.Context, secret string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Round drops the monotonic clock, which stands still while a laptop sleeps.
	now := time.Now().Round(0)
	if secret == s.secret && now.Before(s.stale) {
		return s.token, s.err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	token, life, err := s.mint(ctx, secret)
	s.secret, s.token, s.err, s.minted, s.stale = secret, token, err, now, now.Add(life/5*4)
	if err != nil {
		s.stale = time.Now().Add(pause)
	}
	return token, err
}

// Rejected notes that the service answered 401 to token.
func (s *Source) Rejected(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if soon := s.minted.Add(pause); token == s.token && soon.Before(s.stale) {
		s.stale = soon
	}
}

// OAuth mints by the client-credentials grant.
func OAuth(transport http.RoundTripper, c config.Credential) *Source {
	return &Source{mint: func(ctx context.Context, secret string) (string, time.Duration, error) {
		form := url.Values{"grant_type": {"client_credentials"}}
		if len(c.Scopes) > 0 {
			form.Set("scope", strings.Join(c.Scopes, " "))
		}
		if c.Audience != "" {
			form.Set("audience", c.Audience)
		}
		basic := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(c.ClientID) + ":" + url.QueryEscape(secret)))
		header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Authorization": {"Basic " + basic}}
		got, err := exchange(ctx, transport, c.TokenURL, header, form.Encode())
		if got.status == http.StatusBadRequest || got.status == http.StatusUnauthorized {
			// The standard lets a server take the client's secret in the form instead.
			form.Set("client_id", c.ClientID)
			form.Set("client_secret", secret)
			header.Del("Authorization")
			got, err = exchange(ctx, transport, c.TokenURL, header, form.Encode())
		}
		seconds, _ := got.ExpiresIn.Float64()
		return got.AccessToken, cmp.Or(time.Duration(seconds*float64(time.Second)), defaultLife), err
	}}
}

// GitHubApp mints installation tokens.
func GitHubApp(transport http.RoundTripper, c config.Credential) *Source {
	return &Source{mint: func(ctx context.Context, secret string) (string, time.Duration, error) {
		key := appjwt.ParseKey(secret)
		if key == nil {
			return "", 0, errors.New("the value is not an RSA private key; point it at the App's .pem file")
		}
		jwt, err := appjwt.Sign(c.AppID, key)
		if err != nil {
			return "", 0, err
		}
		address := fmt.Sprintf("%s/app/installations/%d/access_tokens", c.URL, c.InstallationID)
		got, err := exchange(ctx, transport, address, http.Header{"Authorization": {"Bearer " + jwt}}, "")
		expires, _ := time.Parse(time.RFC3339, fmt.Sprint(got.ExpiresAt))
		return got.Token, max(time.Until(expires), pause), err
	}}
}

// An answer has the fields of both kinds of token endpoint.
type answer struct {
	status      int
	AccessToken string      `json:"access_token"`
	ExpiresIn   json.Number `json:"expires_in"`
	Token       string      `json:"token"`
	ExpiresAt   any         `json:"expires_at"`
}

// exchange follows no redirect, and never quotes the answer: it may echo a secret.
func exchange(ctx context.Context, transport http.RoundTripper, address string, header http.Header, body string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header = header.Clone()
	request.Header.Set("Accept", "application/json")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return answer{}, fmt.Errorf("get a token from %s: %w", address, err)
	}
	defer response.Body.Close()
	got := answer{status: response.StatusCode}
	if got.status/100 != 2 {
		return got, fmt.Errorf("%s answered %d; check the credential's IDs and value", address, got.status)
	}
	// An unreadable expiry is no reason to drop a token that was read.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&got)
	if got.AccessToken+got.Token == "" {
		return got, fmt.Errorf("%s answered with no token", address)
	}
	return got, nil
}
