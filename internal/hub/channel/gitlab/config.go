package gitlab

import (
	"earshot/internal/config"
	"earshot/internal/hub/channel"
)

// Source is the channel's name.
const Source = "gitlab"

// Definition describes the channel to the hub.
var Definition = channel.Definition{
	Channel: config.Channel{Name: Source, Section: new(Config)},
	Open: func(cfg *config.Config, hub channel.Hub, resolve channel.Resolver) (any, error) {
		return New(config.SectionOf[Config](cfg), hub, resolve)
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
}

// Check implements [config.Section].
func (cfg *Config) Check(c *config.Checker) {
	c.Trust(cfg.Trusted)
	c.Reference("webhook_secret", &cfg.WebhookSecret)
	c.Reference("signing_token", &cfg.SigningToken)
	c.Reference("token", &cfg.Token)
	c.TokenURL("api_url", cfg.APIURL)
}
