package app

import (
	"context"
	"errors"
	"fmt"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/github"
	"earshot/internal/hub/channel/gitlab"
	"earshot/internal/hub/channel/mail"
	"earshot/internal/hub/channel/slack"
	"earshot/internal/hub/channel/webhook"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/worker/tools"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

// channelHub is the [channel.Hub].
type channelHub struct {
	*intake.Intake
	*Hub
}

func (c channelHub) Answer(ctx context.Context, source, author, approvalID string, approve bool) error {
	return c.answerApproval(ctx, source, author, approvalID, approve)
}

func (c channelHub) Seclude(ctx context.Context, s channel.Seclusion) error {
	return forget.Seclude(ctx, c.db, s)
}

func (h *Hub) wireChannels(context.Context) error {
	cfg, hub, resolve := h.Config, channelHub{h.intake, h}, h.resolver.Resolve
	h.intake.Gate = cfg.Gate
	h.api.AddGate()
	forge, err := github.New(cfg.GitHub, hub, resolve)
	if cfg.GitHub.CanPost() && !cfg.Gate.Observing() {
		h.agents.publisher = &tools.Publisher{Intake: h.intake, Source: github.Source, Forge: forge, Repos: cfg.GitHub.Repos}
	}
	failures := []error{
		h.addChannel("github")(forge, err),
		h.addChannel("gitlab")(gitlab.New(cfg.GitLab, hub, resolve)),
		h.addChannel(jobs.CallbackChannel)(h.callbacks()),
	}
	if cfg.Slack.Enabled() {
		failures = append(failures, h.addChannel("slack")(slack.New(cfg.Slack, hub, resolve)))
	}
	if cfg.Mail.Enabled() {
		failures = append(failures, h.addChannel("mail")(mail.New(cfg.Mail, hub, resolve)))
	}
	for name, hook := range cfg.Hooks {
		failures = append(failures, h.addChannel(name)(webhook.New(name, hook, hub, resolve)))
	}
	courier := &outbox.Courier{DB: h.db, Senders: h.senders, RepliesPerHour: cfg.Limits.RepliesPerThread}
	h.background(courier.Run)
	return errors.Join(failures...)
}

// addChannel puts a channel to every use that it has.
func (h *Hub) addChannel(name string) func(any, error) error {
	return func(service any, err error) error {
		if err != nil {
			return fmt.Errorf("set up %s: %w", name, err)
		}
		if hook, ok := service.(channel.Hook); ok {
			h.api.Hooks[name] = hook
		}
		if sender, ok := service.(channel.Sender); ok {
			h.senders[name] = sender
		}
		if listener, ok := service.(channel.Listener); ok {
			h.background(func(ctx context.Context) {
				h.db.Lead(ctx, "listen:"+name, func(ctx context.Context) { h.intake.Listen(ctx, name, listener) })
			})
		}
		return nil
	}
}

func (h *Hub) callbacks() (jobs.Callbacks, error) {
	if reference := h.Config.Callbacks.Secret; reference != "" {
		return jobs.Callbacks{DB: h.db, Runners: h.runners, Secret: func(ctx context.Context) (string, error) { return h.resolver.Resolve(ctx, reference) }}, nil
	}
	own, err := h.Data.SigningSecret()
	h.Secrets.Add("CALLBACK_SECRET", own)
	return jobs.Callbacks{DB: h.db, Runners: h.runners, Secret: func(context.Context) (string, error) { return own, nil }}, err
}

// CheckGitHub tries a section's token on a repository, with no hub running.
func CheckGitHub(ctx context.Context, section config.GitHub, data datadir.Dir, repo string) (github.Report, error) {
	forge, err := github.New(section, nil, secret.NewResolver(string(data), new(redact.Set)).Resolve)
	if err != nil {
		return github.Report{}, err
	}
	return forge.Check(ctx, repo)
}
