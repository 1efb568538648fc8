package app

import (
	"context"
	"fmt"

	"earshot/internal/config"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/github"
	"earshot/internal/hub/channel/gitlab"
	"earshot/internal/hub/channel/mail"
	"earshot/internal/hub/channel/slack"
	"earshot/internal/hub/channel/webhook"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/model/providers"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/switchboard"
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

func (h *Hub) wireChannels(ctx context.Context) error {
	h.api.AddGate()
	h.wireWatches()
	callbacks, err := h.callbacks()
	if err != nil {
		return fmt.Errorf("set up callbacks: %w", err)
	}
	h.intake.Channels.Put(jobs.CallbackChannel, callbacks)
	h.board = &switchboard.Board{Intake: h.intake, Resolve: h.resolver.Resolve}
	h.board.Configure(ctx, h.channelPlans(h.Config))
	h.background(h.board.Run)
	h.background((&outbox.Courier{DB: h.db, Channels: &h.intake.Channels, Config: h.live, Repeat: h.office().Forward}).Run)
	h.background(func(ctx context.Context) { h.db.Lead(ctx, "downloads", h.intake.ReleaseHeld) })
	return nil
}

func (h *Hub) channelPlans(cfg *config.Config) (plans []switchboard.Plan) {
	hub, resolve := channelHub{h.intake, h}, h.resolver.Resolve
	for _, each := range channels {
		plans = append(plans, switchboard.Plan{
			Name: each.Name, Settings: cfg.SettingsOf(each.Name), Secrets: cfg.SecretsOf(each.Name), Spare: each.Spare,
			Open: func() (any, error) { return each.Open(cfg, hub, resolve) },
		})
	}
	for name, hook := range cfg.Hooks {
		plans = append(plans, switchboard.Plan{
			Name: name, Settings: fmt.Sprintf("%#v", hook), Secrets: cfg.SecretsOf("hooks." + name),
			Open: func() (any, error) { return webhook.New(name, hook, hub, resolve), nil },
		})
	}
	return plans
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
