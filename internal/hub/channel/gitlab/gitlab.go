// Package gitlab is the channel for GitLab.
//
// Start at [New]. Events arrive by webhook ([Channel.Receive]), and replies
// leave as notes ([Channel.Send]). Without a token nothing is fetched or posted.
package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// ErrNoToken is the answer to whatever needs GitLab's API when none is configured.
var ErrNoToken = errors.New("no GitLab token is configured; set token under [gitlab]")

// Channel is a [channel.Hook], a [channel.Listener], a [channel.Sender], a [channel.Downloader], a [channel.Forge] and a [channel.Host].
type Channel struct {
	mention, label, api string
	hub                 channel.Hub
	secret, token       string
	signer              *standardwebhooks.Webhook
	client              *forge.Client
	self                atomic.Pointer[string]
	settler             forge.Settler
}

// New resolves the section's secrets. It makes no request.
func New(cfg Config, hub channel.Hub, resolve channel.Resolver) (*Channel, error) {
	c := &Channel{mention: forge.MentionName(cfg.Mention), label: cfg.Label, hub: hub}
	c.settler = forge.Settler{Hub: hub, Source: Source, Look: c.passed}
	var failures []error
	secret := func(key, ref string) string {
		value, err := forge.Secret(context.Background(), resolve, "gitlab."+key, ref)
		failures = append(failures, err)
		return value
	}
	c.secret, c.token = secret("webhook_secret", cfg.WebhookSecret), secret("token", cfg.Token)
	var err error
	if key := secret("signing_token", cfg.SigningToken); key != "" {
		if c.signer, err = standardwebhooks.NewWebhook(key); err != nil {
			return nil, errors.New(`gitlab.signing_token is not "whsec_" and then base64; copy it from the webhook's settings`)
		}
	}
	c.api = cfg.api()
	c.client, err = forge.NewClient("GitLab", c.api, http.Header{})
	if err := errors.Join(append(failures, err)...); err != nil {
		return nil, err
	}
	return c, nil
}

// Login returns the user that Earshot acts as.
func (c *Channel) Login(ctx context.Context) (string, error) {
	if known := c.self.Load(); known != nil {
		return *known, nil
	}
	var self user
	_, err := c.call(ctx, forge.Request{Path: "/user"}, &self)
	if err != nil {
		return "", err
	}
	c.self.Store(&self.Username)
	return self.Username, nil
}

func (c *Channel) call(ctx context.Context, request forge.Request, result any) (forge.Answer, error) {
	if request.Token = c.token; c.token == "" {
		return forge.Answer{}, channel.Permanent{Err: ErrNoToken}
	}
	return c.client.Do(ctx, request, result)
}

func (c *Channel) post(ctx context.Context, path, field, value string) error {
	return c.write(ctx, http.MethodPost, path, object{field: value}, nil)
}

// get looks something up in a project.
func (c *Channel) get(ctx context.Context, project string, result any, format string, args ...any) error {
	_, err := c.call(ctx, forge.Request{Path: projectPath(project) + fmt.Sprintf(format, args...)}, result)
	return err
}

func (c *Channel) write(ctx context.Context, method, path string, body object, result any) error {
	_, err := c.call(ctx, forge.Request{Method: method, Path: path, Body: body}, result)
	return err
}

type object = map[string]any

// list follows a listing's pages. If there are more once it has most items, it gives those and [channel.ErrPartial].
func list[T any](ctx context.Context, c *Channel, path string, most int) (all []T, err error) {
	for path != "" {
		if len(all) >= most {
			return all, channel.ErrPartial
		}
		var page []T
		answer, err := c.call(ctx, forge.Request{Path: path}, &page)
		if err != nil || len(page) == 0 {
			return all, err
		}
		all, path = append(all, page...), answer.Next
	}
	return all, nil
}

func projectPath(project string) string { return "/projects/" + url.PathEscape(project) }
