package gitlab

import (
	"cmp"
	"errors"
	"regexp"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// Source is the channel's name.
const Source = "gitlab"

// Definition describes the channel to the hub.
var Definition = channel.Definition{
	Channel: config.Channel{Name: Source, Section: new(Config), Target: placeTarget},
	Open: func(cfg *config.Config, hub channel.Hub, resolve channel.Resolver) (any, error) {
		return New(config.SectionOf[Config](cfg), hub, resolve)
	},
	Publishes: func(cfg *config.Config) (channel.Site, bool) {
		section := config.SectionOf[Config](cfg)
		return channel.Site{Server: channel.ServerOf(section.api()), MergeRequests: true}, section.Token != ""
	},
	Hears: func(cfg *config.Config) channel.Hearing {
		section := config.SectionOf[Config](cfg)
		return channel.Hearing{Source: Source, Webhook: section.WebhookSecret != "" || section.SigningToken != ""}
	},
	NumberedThreads: true,
}

// Config is the [gitlab] section.
type Config struct {
	WebhookSecret string   `toml:"webhook_secret"`
	SigningToken  string   `toml:"signing_token"`
	Trusted       []string `toml:"trusted"`
	Token         string   `toml:"token"`
	APIURL        string   `toml:"api_url"`
	Mention       string   `toml:"mention"`
	Label         string   `toml:"label"`
	// PushBranches is read by the runner: the people's branches that it may push to.
	PushBranches []string `toml:"push_branches"`
}

func (cfg Config) api() string {
	return forge.APIRoot(cmp.Or(cfg.APIURL, "https://gitlab.com"), "/api/v4")
}

// Check implements [config.Section].
func (cfg *Config) Check(c *config.Checker) {
	c.Trust(cfg.Trusted)
	c.AllowPush(cfg.PushBranches)
	c.Reference("webhook_secret", &cfg.WebhookSecret)
	c.Reference("signing_token", &cfg.SigningToken)
	c.Reference("token", &cfg.Token)
	c.TokenURL("api_url", cfg.APIURL)
}

func placeTarget(cfg *config.Config, item string) (config.Target, error) {
	if !regexp.MustCompile(`^` + projectPattern + `[#!]\d+$`).MatchString(item) {
		return config.Target{}, errors.New(`must be an issue or a merge request, such as "acme/app#12" or "acme/app!12"`)
	}
	if config.SectionOf[Config](cfg).Token == "" {
		return config.Target{}, errors.New("needs a token under [gitlab]")
	}
	return forge.Target(Source, item), nil
}
