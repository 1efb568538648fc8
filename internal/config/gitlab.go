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

func (g *GitLab) settle(c *checker) {
	c.reference("webhook_secret", g.WebhookSecret)
	c.reference("signing_token", g.SigningToken)
	c.reference("token", g.Token)
	c.tokenURL("api_url", g.APIURL)
}
