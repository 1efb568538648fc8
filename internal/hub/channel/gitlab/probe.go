package gitlab

import (
	"context"
	"fmt"
	"slices"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// renewWithin is how long before its end a token is worth a warning.
const renewWithin = 14 * 24 * time.Hour

// Probes implements [channel.Prober].
func (c *Channel) Probes() []channel.Probe { return []channel.Probe{{Try: c.try}} }

func (c *Channel) try(ctx context.Context, found *channel.Finding) error {
	if c.secret == "" && c.signer == nil {
		found.Fault("No events would arrive: set webhook_secret or signing_token under [gitlab], and add a webhook.")
	}
	if c.token == "" {
		found.Summary = "takes webhooks; with no token, nothing is fetched or posted"
		return nil
	}
	c.tryScopes(ctx, found)
	login, err := c.Login(ctx)
	if err != nil {
		return fmt.Errorf("sign in: %w", err)
	}
	found.Summary = "acts as " + login
	// The section names no projects, so any one has to do. The level 30 is Developer.
	var projects []struct{}
	if _, err := c.call(ctx, forge.Request{Path: "/projects?min_access_level=30&simple=true&per_page=1"}, &projects); err != nil {
		found.Doubt("Its role is not known, as %v. It needs that of Developer.", err)
	} else if len(projects) == 0 {
		found.Fault("%s can push to no project: give it the role Developer in yours.", login)
	}
	return nil
}

func (c *Channel) tryScopes(ctx context.Context, found *channel.Finding) {
	var token struct {
		Scopes    []string
		ExpiresAt string `json:"expires_at"`
	}
	// An OAuth token and an old server do not answer this. One that is wrong fails at the next call.
	if _, err := c.call(ctx, forge.Request{Path: "/personal_access_tokens/self"}, &token); err != nil {
		return
	}
	if !slices.Contains(token.Scopes, "api") {
		found.Fault(`To answer and to open merge requests, make a token with the scope "api".`)
	}
	if end, err := time.Parse(time.DateOnly, token.ExpiresAt); err == nil && time.Until(end) < renewWithin {
		found.Doubt("The token expires on %s. Make a new one before then.", token.ExpiresAt)
	}
}

// Reach implements [channel.Reacher].
func (c *Channel) Reach(ctx context.Context, stored string) error {
	to := address().FindStringSubmatch(stored)
	if to == nil {
		return fmt.Errorf("%q is not an address on GitLab", stored)
	}
	var project struct{ Archived bool }
	if err := c.get(ctx, to[1], &project, ""); err != nil {
		return err
	}
	if project.Archived {
		return fmt.Errorf("%s is archived, so nothing can be written to it; name another project", to[1])
	}
	return c.get(ctx, to[1], nil, "%s%s", collections[to[2]], to[3])
}
