package github

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"earshot/internal/appjwt"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// A tokenSource is a way to act on GitHub.
type tokenSource interface {
	// token returns a token for repo, and tries for another than the refused one.
	token(ctx context.Context, repo, refused string) (string, error)
	login(ctx context.Context) (string, error)
}

// personal is a token from configuration. It is read again when it is refused,
// so a rotated one needs no restart.
type personal struct {
	client  *forge.Client
	ref     string
	resolve channel.Resolver
	value   atomic.Pointer[string]
}

func (p *personal) token(ctx context.Context, _, refused string) (string, error) {
	if known := p.value.Load(); known != nil && *known != refused {
		return *known, nil
	}
	value, err := forge.Secret(ctx, p.resolve, "github.token", p.ref)
	if err != nil {
		return "", err
	}
	p.value.Store(&value)
	return value, nil
}

func (p *personal) login(ctx context.Context) (string, error) {
	var self user
	_, err := p.client.Do(ctx, forge.Request{Path: "/user", Token: *p.value.Load()}, &self)
	return self.Login, err
}

// app is a GitHub App, with a short-lived token for each repository.
type app struct {
	client *forge.Client
	id     int64
	key    *rsa.PrivateKey
	grants sync.Map
}

type grant struct {
	Token     string
	ExpiresAt time.Time `json:"expires_at"`
}

func newApp(ctx context.Context, client *forge.Client, cfg Config, resolve channel.Resolver) (tokenSource, error) {
	text, err := forge.Secret(ctx, resolve, "github.private_key", cfg.PrivateKey)
	if err != nil {
		return nil, err
	}
	if key := appjwt.ParseKey(text); key != nil {
		return &app{client: client, id: cfg.AppID, key: key}, nil
	}
	return nil, errors.New("github.private_key is not an RSA key in PEM form; use the .pem file from the App's settings page")
}

// asApp makes a request that is signed with the App's key.
func (a *app) asApp(ctx context.Context, request forge.Request, result any) (err error) {
	if request.Token, err = appjwt.Sign(a.id, a.key); err != nil {
		return fmt.Errorf("sign with github.private_key: %w", err)
	}
	_, err = a.client.Do(ctx, request, result)
	return err
}

func (a *app) token(ctx context.Context, repo, refused string) (string, error) {
	if saved, ok := a.grants.Load(repo); ok {
		if g := saved.(grant); g.Token != refused && time.Until(g.ExpiresAt) > 5*time.Minute {
			return g.Token, nil
		}
	}
	var installation struct{ ID int64 }
	if err := a.asApp(ctx, forge.Request{Path: "/repos/" + repo + "/installation"}, &installation); err != nil {
		return "", fmt.Errorf("find the App's installation on %s: %w", repo, err)
	}
	var g grant
	_, name, _ := strings.Cut(repo, "/")
	err := a.asApp(ctx, forge.Request{
		Method: http.MethodPost, Path: fmt.Sprintf("/app/installations/%d/access_tokens", installation.ID),
		Body: map[string][]string{"repositories": {name}}, Unpaced: true,
	}, &g)
	if err != nil {
		return "", err
	}
	a.grants.Store(repo, g)
	return g.Token, nil
}

func (a *app) login(ctx context.Context) (string, error) {
	var self struct{ Slug string }
	if err := a.asApp(ctx, forge.Request{Path: "/app"}, &self); err != nil {
		return "", err
	}
	return self.Slug + botSuffix, nil
}
