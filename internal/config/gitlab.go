package config

import "cmp"

// GitLab is the [gitlab] section.
type GitLab struct {
	WebhookSecret string   `toml:"webhook_secret"`
	SigningToken  string   `toml:"signing_token"`
	Trusted       []string `toml:"trusted"`
	Token         string   `toml:"token"`
	APIURL        string   `toml:"api_url"`
	Mention       string   `toml:"mention"`
}

// WithDefaults returns the section with its unset keys filled in.
func (g GitLab) WithDefaults() GitLab {
	g.APIURL = apiRoot(cmp.Or(g.APIURL, "https://gitlab.com"), "/api/v4")
	g.Mention = mentionName(g.Mention)
	return g
}

func (g *GitLab) Check(c *Checker) {
	c.Reference("webhook_secret", g.WebhookSecret)
	c.Reference("signing_token", g.SigningToken)
	c.Reference("token", g.Token)
	c.TokenURL("api_url", g.APIURL)
}
