package github

import (
	"cmp"
	"errors"
	"regexp"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// Source is the channel's name.
const Source = "github"

// Definition describes the channel to the hub.
var Definition = channel.Definition{
	Channel: config.Channel{Name: Source, Section: new(Config), Target: placeTarget},
	Open: func(cfg *config.Config, hub channel.Hub, resolve channel.Resolver) (any, error) {
		return New(config.SectionOf[Config](cfg), hub, resolve)
	},
	Publishes: func(cfg *config.Config) (channel.Site, bool) {
		section := config.SectionOf[Config](cfg)
		return channel.Site{Server: channel.ServerOf(section.withDefaults().APIURL), Repos: section.Repos}, section.canPost()
	},
	Hears: func(cfg *config.Config) channel.Hearing {
		section := config.SectionOf[Config](cfg)
		hearing := channel.Hearing{Source: Source, Webhook: section.WebhookSecret != ""}
		if section.canPost() {
			hearing.Polled = section.Repos
		}
		return hearing
	},
	NumberedThreads: true,
}

// Config is the [github] section.
type Config struct {
	WebhookSecret string          `toml:"webhook_secret"`
	Trusted       []string        `toml:"trusted"`
	Token         string          `toml:"token"`
	AppID         int64           `toml:"app_id"`
	PrivateKey    string          `toml:"private_key"`
	APIURL        string          `toml:"api_url"`
	Repos         []string        `toml:"repos"`
	PollEvery     config.Duration `toml:"poll_every"`
	Mention       string          `toml:"mention"`
	Label         string          `toml:"label"`
	// PushBranches is read by the runner: the people's branches that it may push to.
	PushBranches []string `toml:"push_branches"`
}

// canPost reports whether a token or an App is configured.
func (cfg Config) canPost() bool { return cfg.Token != "" || cfg.AppID != 0 }

var repoName = regexp.MustCompile(`^[\w-]+/[\w.-]*[\w-][\w.-]*$`)

// isRepo reports whether name has the form OWNER/REPO.
func isRepo(name string) bool { return repoName.MatchString(name) }

// withDefaults returns the section with its unset keys filled in.
func (cfg Config) withDefaults() Config {
	cfg.APIURL = forge.APIRoot(cmp.Or(cfg.APIURL, "https://api.github.com"), "")
	cfg.PollEvery.Duration = cmp.Or(cfg.PollEvery.Duration, 30*time.Second)
	cfg.Mention = forge.MentionName(cfg.Mention)
	return cfg
}

// Check implements [config.Section].
func (cfg *Config) Check(c *config.Checker) {
	c.Trust(cfg.Trusted)
	c.AllowPush(cfg.PushBranches)
	c.Reference("webhook_secret", &cfg.WebhookSecret)
	c.Reference("token", &cfg.Token)
	c.Reference("private_key", &cfg.PrivateKey)
	c.TokenURL("api_url", cfg.APIURL)
	switch {
	case cfg.AppID != 0 && cfg.Token != "":
		c.Fail("app_id", "cannot be set together with token; keep one of them")
	case cfg.AppID != 0 && cfg.PrivateKey == "":
		c.Fail("app_id", `needs private_key, such as "file:~/earshot.private-key.pem"`)
	case cfg.AppID == 0 && cfg.PrivateKey != "":
		c.Fail("private_key", "needs app_id, the number on the App's settings page")
	}
	for _, repo := range cfg.Repos {
		if !isRepo(repo) {
			c.Fail("repos", `has %q; write each as "OWNER/REPO"`, repo)
		}
	}
	if every := cfg.PollEvery.Duration; every != 0 && every < time.Second {
		c.Fail("poll_every", "is %s; it must be at least 1s", every)
	}
}

func placeTarget(cfg *config.Config, item string) (config.Target, error) {
	if !regexp.MustCompile(`^[\w-]+/[\w.-]+#\d+$`).MatchString(item) {
		return config.Target{}, errors.New(`must be an issue or pull request, such as "acme/app#12"`)
	}
	if !config.SectionOf[Config](cfg).canPost() {
		return config.Target{}, errors.New("needs a token or an App under [github]")
	}
	return forge.Target(Source, item), nil
}
