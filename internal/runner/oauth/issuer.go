package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// A reply has the fields that Earshot uses of any answer from an issuer. The libraries' readers fail on
// a fraction in expires_in or an odd field that nobody needs, and then quote the body with its secrets.
type reply struct {
	Access  string `json:"access_token"`
	Refresh string `json:"refresh_token"`
	// Seconds is a number, or one in quotes.
	Seconds any `json:"expires_in"`

	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	Method       string `json:"token_endpoint_auth_method"`

	Code        string `json:"error"`
	Description string `json:"error_description"`
}

// A refusal is an issuer's error, in its own words.
type refusal struct {
	status            int
	code, description string
}

func (r *refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s %s", r.status, r.code, r.description))
}

// post sends a request to an issuer, once.
func post(ctx context.Context, client *http.Client, address, body string, header http.Header) (got reply, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		return got, bare(err)
	}
	req.Header = header
	resp, err := client.Do(req)
	if err != nil {
		return got, bare(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument))
	if err != nil {
		return got, err
	}
	_ = json.Unmarshal(data, &got) // The caller misses what it needs.
	// GitHub sends its errors with 200.
	if resp.StatusCode/100 != 2 || got.Code != "" {
		return reply{}, &refusal{resp.StatusCode, got.Code, got.Description}
	}
	return got, nil
}

// postForm speaks as the grant's client.
func (g *grant) postForm(ctx context.Context, client *http.Client, address, clientSecret string, form url.Values) (reply, error) {
	as := http.Request{Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
	if g.Basic {
		as.SetBasicAuth(url.QueryEscape(g.ClientID), url.QueryEscape(clientSecret))
	} else if form.Set("client_id", g.ClientID); clientSecret != "" {
		form.Set("client_secret", clientSecret)
	}
	return post(ctx, client, address, form.Encode(), as.Header)
}

// askForToken trades what the form holds for tokens to the grant's resource.
func (g *grant) askForToken(ctx context.Context, client *http.Client, clientSecret string, form url.Values) (reply, error) {
	form.Set("resource", g.Resource)
	got, err := g.postForm(ctx, client, g.TokenURL, clientSecret, form)
	if err == nil && got.Access == "" {
		err = errors.New("its answer is not JSON with an access_token")
	}
	return got, err
}
