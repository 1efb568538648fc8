package config

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// GitHub is the [github] section.
type GitHub struct {
	WebhookSecret string   `toml:"webhook_secret"`
	Trusted       []string `toml:"trusted"`
	Token         string   `toml:"token"`
	AppID         int64    `toml:"app_id"`
	PrivateKey    string   `toml:"private_key"`
	APIURL        string   `toml:"api_url"`
	Repos         []string `toml:"repos"`
	PollEvery     Duration `toml:"poll_every"`
	Mention       string   `toml:"mention"`
	// PushBranches is read by the runner: the people's branches that it may push to.
	PushBranches []string `toml:"push_branches"`
}

// CanPost reports whether a token or an App is configured.
func (g GitHub) CanPost() bool { return g.Token != "" || g.AppID != 0 }

var githubRepo = regexp.MustCompile(`^[\w-]+/[\w.-]*[\w-][\w.-]*$`)

// IsGitHubRepo reports whether name has the form OWNER/REPO.
func IsGitHubRepo(name string) bool { return githubRepo.MatchString(name) }

// WithDefaults returns the section with its unset keys filled in.
func (g GitHub) WithDefaults() GitHub {
	g.APIURL = apiRoot(cmp.Or(g.APIURL, "https://api.github.com"), "")
	g.PollEvery.Duration = cmp.Or(g.PollEvery.Duration, 30*time.Second)
	g.Mention = mentionName(g.Mention)
	return g
}

func (g *GitHub) Check(c *Checker) {
	c.Reference("webhook_secret", g.WebhookSecret)
	c.Reference("token", g.Token)
	c.Reference("private_key", g.PrivateKey)
	c.TokenURL("api_url", g.APIURL)
	switch {
	case g.AppID != 0 && g.Token != "":
		c.Fail("app_id", "cannot be set together with token; keep one of them")
	case g.AppID != 0 && g.PrivateKey == "":
		c.Fail("app_id", `needs private_key, such as "file:~/earshot.private-key.pem"`)
	case g.AppID == 0 && g.PrivateKey != "":
		c.Fail("private_key", "needs app_id, the number on the App's settings page")
	}
	for _, repo := range g.Repos {
		if !IsGitHubRepo(repo) {
			c.Fail("repos", `has %q; write each as "OWNER/REPO"`, repo)
		}
	}
	if every := g.PollEvery.Duration; every != 0 && every < time.Second {
		c.Fail("poll_every", "is %s; it must be at least 1s", every)
	}
}

// TokenURL checks that a key, if set, is an address that a token may be sent to.
func (c *Checker) TokenURL(key, value string) {
	if value == "" {
		return
	}
	address, err := url.Parse(value)
	if err != nil || address.Host == "" || address.User != nil || address.RawQuery != "" {
		c.Fail(key, "must be a URL with no login or query, such as https://git.example.com/api/v3")
		return
	}
	if address.Scheme != "https" && (address.Scheme != "http" || !staysOnMachine(address.Hostname())) {
		c.Fail(key, "must start with https://; plain http is only for a loopback address")
	}
}

// apiRoot makes address end with suffix and without a slash.
func apiRoot(address, suffix string) string {
	return strings.TrimSuffix(strings.TrimRight(address, "/"), suffix) + suffix
}

func mentionName(name string) string {
	return cmp.Or(strings.TrimPrefix(name, "@"), "earshot")
}
