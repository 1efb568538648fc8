// Package github is the channel for GitHub and GitHub Enterprise.
//
// Start at [New]. Events arrive by webhook ([Channel.Receive]), by polling
// ([Channel.Listen]) or both: they are keyed by what happened, so the two make
// no duplicates. Without a token nothing is fetched or posted.
package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// ErrNoToken is the answer to whatever needs GitHub's API when none is configured.
var ErrNoToken = errors.New("no GitHub token is configured; set token, or app_id and private_key, under [github]")

// Channel is a [channel.Hook], a [channel.Listener], a [channel.Sender] and a [channel.Downloader].
type Channel struct {
	config Config
	hub    channel.Hub
	secret string
	client *forge.Client
	site   site
	// auth is nil without a token or an App.
	auth tokenSource
	self atomic.Pointer[string]
	// warned holds the lasting faults that the owner has been told of.
	warned sync.Map
	// rounds holds each repository's [round].
	rounds  sync.Map
	settler forge.Settler
}

// New resolves the section's secrets. It makes no request.
func New(cfg Config, hub channel.Hub, resolve channel.Resolver) (*Channel, error) {
	ctx := context.Background()
	c := &Channel{config: cfg.withDefaults(), hub: hub}
	var err error
	if c.secret, err = forge.Secret(ctx, resolve, "github.webhook_secret", cfg.WebhookSecret); err != nil {
		return nil, err
	}
	header := http.Header{"Accept": {"application/vnd.github+json"}, "X-Github-Api-Version": {"2022-11-28"}}
	if c.client, err = forge.NewClient("GitHub", c.config.APIURL, header); err != nil {
		return nil, err
	}
	if c.site, err = siteOf(c.config.APIURL); err != nil {
		return nil, err
	}
	c.settler = forge.Settler{Hub: hub, Source: Source, Look: c.passed}
	switch {
	case cfg.Token != "":
		c.auth = &personal{client: c.client, ref: cfg.Token, resolve: resolve}
		_, err = c.auth.token(ctx, "", "")
	case cfg.AppID != 0:
		c.auth, err = newApp(ctx, c.client, cfg, resolve)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Login returns the account that Earshot acts as, such as "my-app[bot]".
func (c *Channel) Login(ctx context.Context) (string, error) {
	if c.auth == nil {
		return "", ErrNoToken
	}
	if known := c.self.Load(); known != nil {
		return *known, nil
	}
	login, err := c.auth.login(ctx)
	if err != nil {
		return "", err
	}
	c.self.Store(&login)
	return login, nil
}

// call makes a request under /repos/OWNER/REPO.
func (c *Channel) call(ctx context.Context, repo string, request forge.Request, result any) (answer forge.Answer, err error) {
	err = c.authorized(ctx, repo, request, func(request forge.Request) error {
		answer, err = c.client.Do(ctx, request, result)
		return err
	})
	answer.Next = strings.TrimPrefix(answer.Next, "/repos/"+repo)
	return answer, err
}

// authorized gives a request its token, and a fresh one if that is refused.
func (c *Channel) authorized(ctx context.Context, repo string, request forge.Request, send func(forge.Request) error) (err error) {
	if c.auth == nil {
		return channel.Permanent{Err: ErrNoToken}
	}
	if !isRepo(repo) {
		return channel.Permanent{Err: errors.New(`write the repository as "OWNER/REPO"`)}
	}
	request.Path = "/repos/" + repo + request.Path
	if request.Token, err = c.auth.token(ctx, repo, ""); err != nil {
		return err
	}
	if err = send(request); forge.Status(err) != http.StatusUnauthorized {
		return err
	}
	fresh, renewal := c.auth.token(ctx, repo, request.Token)
	if renewal != nil || fresh == request.Token {
		return errors.Join(err, renewal)
	}
	request.Token = fresh
	return send(request)
}

func (c *Channel) get(ctx context.Context, repo, path string, result any) error {
	_, err := c.call(ctx, repo, forge.Request{Path: path}, result)
	return err
}

func (c *Channel) post(ctx context.Context, repo, path string, body, result any) error {
	_, err := c.call(ctx, repo, forge.Request{Method: http.MethodPost, Path: path, Body: body}, result)
	return err
}

// maxPages bounds any listing, at 100 items a page.
const maxPages = 50

// list returns every page of a listing, or the first maxPages and [channel.ErrPartial].
func list[T any](ctx context.Context, c *Channel, repo, path string) ([]T, error) {
	var all []T
	for range maxPages {
		var page []T
		answer, err := c.call(ctx, repo, forge.Request{Path: path}, &page)
		if all, path = append(all, page...), answer.Next; err != nil || path == "" {
			return all, err
		}
	}
	return all, channel.ErrPartial
}

// listIn is [list] for a listing that is one field of its pages. Their count shows where GitHub itself has cut it.
func listIn[T any](ctx context.Context, c *Channel, repo, path, field string) ([]T, error) {
	var all []T
	var total int
	for pages := 0; pages < maxPages && path != ""; pages++ {
		var page map[string]json.RawMessage
		answer, err := c.call(ctx, repo, forge.Request{Path: path}, &page)
		if err != nil {
			return all, err
		}
		var items []T
		if err := json.Unmarshal(page[field], &items); err != nil {
			return all, fmt.Errorf("read GitHub's list of %s: %w", forge.Words(field), err)
		}
		_ = json.Unmarshal(page["total_count"], &total) // with none, the links are all there is to go by
		all, path = append(all, items...), answer.Next
	}
	if path != "" || len(all) < total {
		return all, channel.ErrPartial
	}
	return all, nil
}

// warn tells the owner of a lasting fault. The hub does so once, and this spares it a write each time.
func (c *Channel) warn(ctx context.Context, fault error) {
	if _, warned := c.warned.LoadOrStore(fault.Error(), true); !warned {
		slog.Warn("part of GitHub cannot be read", "error", fault)
		c.hub.Warn(context.WithoutCancel(ctx), Source, fault)
	}
}
