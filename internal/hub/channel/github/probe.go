package github

import (
	"context"
	"fmt"
	"strings"

	"earshot/internal/hub/channel"
)

// Probes implements [channel.Prober].
func (c *Channel) Probes() []channel.Probe {
	probes := []channel.Probe{{Try: c.tryAccount}}
	if c.auth == nil {
		return probes
	}
	for _, repo := range c.config.Repos {
		probes = append(probes, channel.Probe{Part: repo, Try: func(ctx context.Context, found *channel.Finding) error {
			report, err := c.Check(ctx, repo)
			found.Summary, found.Faults = "every permission that Earshot needs is granted", report.Missing
			return err
		}})
	}
	return probes
}

func (c *Channel) tryAccount(ctx context.Context, found *channel.Finding) error {
	switch {
	case c.auth == nil && len(c.config.Repos) > 0 && c.secret == "":
		found.Fault("Its repos cannot be polled: set token, or app_id and private_key, under [github].")
	case c.secret == "" && (c.auth == nil || len(c.config.Repos) == 0):
		found.Fault("No events would arrive: run `earshot github connect OWNER/REPO`, or set webhook_secret and add a webhook.")
	}
	if c.auth == nil {
		found.Summary = "takes webhooks; with no token, nothing is fetched or posted"
		return nil
	}
	login, err := c.Login(ctx)
	if err != nil {
		return fmt.Errorf("sign in: %w", err)
	}
	if found.Summary = "acts as " + login; len(c.config.Repos) == 0 {
		found.Summary += "; no permission was tried, as repos lists nothing"
	}
	return nil
}

// Reach implements [channel.Reacher].
func (c *Channel) Reach(ctx context.Context, to string) error {
	repo, number, _ := strings.Cut(to, "#")
	return c.get(ctx, repo, "/issues/"+number, nil)
}
