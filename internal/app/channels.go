package app

import (
	"context"
	"errors"
	"fmt"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/github"
	"earshot/internal/hub/channel/gitlab"
	"earshot/internal/hub/channel/mail"
	"earshot/internal/hub/channel/slack"
	"earshot/internal/hub/channel/webhook"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/model/providers"
	"earshot/internal/hub/outbox"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

// channels lists every channel. docs/extending.md says how to add one.
var channels = []channel.Definition{
	github.Definition,
	gitlab.Definition,
	slack.Definition,
	mail.Definition,
}

// Schema reads a user's configuration file, for every command alike.
func Schema() config.Schema {
	schema := config.Schema{Formats: providers.Formats()}
	for _, each := range channels {
		schema.Channels = append(schema.Channels, each.Channel)
	}
	return schema
}

// channelNames returns the names of the channels that have a trait.
func channelNames(has func(channel.Definition) bool) (names []string) {
	for _, each := range channels {
		if has(each) {
			names = append(names, each.Name)
		}
	}
	return names
}

// channelHub is the [channel.Hub].
type channelHub struct {
	*intake.Intake
	*Hub
}

func (c channelHub) Answer(ctx context.Context, source, author, approvalID string, approve bool) error {
	person, _ := c.people.Find(source, author)
	return approvals.AnswerAs(ctx, c.db, person, approvalID, approve)
}

func (c channelHub) Seclude(ctx context.Context, s channel.Seclusion) error {
	return forget.Seclude(ctx, c.db, s)
}

func (h *Hub) wireChannels(context.Context) error {
	cfg, hub, resolve := h.Config, channelHub{h.intake, h}, h.resolver.Resolve
	h.intake.Downloaders = map[string]channel.Downloader{}
	h.api.AddGate()
	var failures []error
	add := func(name string, service any, err error) {
		if err != nil {
			failures = append(failures, fmt.Errorf("set up %s: %w", name, err))
			return
		}
		h.addChannel(name, service)
	}
	for _, each := range channels {
		service, err := each.Open(cfg, hub, resolve)
		add(each.Name, service, err)
		if forge, ok := service.(channel.Forge); ok && each.Publishes != nil {
			h.addCodeHost(each, forge)
		}
	}
	callbacks, err := h.callbacks()
	add(jobs.CallbackChannel, callbacks, err)
	for name, hook := range cfg.Hooks {
		h.addChannel(name, webhook.New(name, hook, hub, resolve))
	}
	courier := &outbox.Courier{DB: h.db, Senders: h.senders, Config: h.live}
	h.background(courier.Run)
	h.background(func(ctx context.Context) { h.db.Lead(ctx, "downloads", h.intake.ReleaseHeld) })
	return errors.Join(failures...)
}

// addChannel puts a channel to every use that it has.
func (h *Hub) addChannel(name string, service any) {
	if hook, ok := service.(channel.Hook); ok {
		h.api.Hooks[name] = hook
	}
	if sender, ok := service.(channel.Sender); ok {
		h.senders[name] = sender
	}
	if downloader, ok := service.(channel.Downloader); ok {
		h.intake.Downloaders[name] = downloader
	}
	if listener, ok := service.(channel.Listener); ok {
		h.background(func(ctx context.Context) {
			h.db.Lead(ctx, "listen:"+name, func(ctx context.Context) { h.intake.Listen(ctx, name, listener) })
		})
	}
}

func (h *Hub) addCodeHost(host channel.Definition, forge channel.Forge) {
	if site, can := host.Publishes(h.Config); can && !h.Config.Gate.Observing() {
		h.agents.hosts = append(h.agents.hosts, &locate.Host{Intake: h.intake, Source: host.Name, Forge: forge, Site: site})
	}
}

func (h *Hub) callbacks() (jobs.Callbacks, error) {
	if reference := h.Config.Callbacks.Secret; reference != "" {
		resolve := func(ctx context.Context) (string, error) { return h.resolver.Resolve(ctx, reference) }
		return jobs.Callbacks{DB: h.db, Runners: h.runners, Secret: resolve}, nil
	}
	own, err := h.Data.SigningSecret()
	h.Secrets.Add("CALLBACK_SECRET", own)
	return jobs.Callbacks{DB: h.db, Runners: h.runners, Secret: func(context.Context) (string, error) { return own, nil }}, err
}

// GitHubSetup is what `earshot github connect` was asked for.
type GitHubSetup = github.Setup

// ConnectGitHub carries out that command, with no hub running.
func ConnectGitHub(ctx context.Context, cfg *config.Config, data datadir.Dir, setup GitHubSetup) error {
	return setup.Connect(ctx, Schema(), cfg, secret.NewResolver(string(data), new(redact.Set)).Resolve)
}
