package slack

import (
	"errors"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
)

// Source is the channel's name.
const Source = "slack"

// Definition describes the channel to the hub.
var Definition = channel.Definition{
	Channel:       config.Channel{Name: Source, Section: new(Config), CheckHandle: checkHandle, Target: target},
	WordsInBodies: true,
	Open: func(cfg *config.Config, hub channel.Hub, resolve channel.Resolver) (any, error) {
		section := config.SectionOf[Config](cfg)
		if section.BotToken == "" {
			return nil, nil
		}
		return New(section, hub, resolve)
	},
	Spare:            []string{"app_token", "signing_secret"},
	AnswersApprovals: true,
}

// Config is the [slack] section.
type Config struct {
	BotToken string `toml:"bot_token"`
	// AppToken turns on Socket Mode, and SigningSecret the Events API.
	AppToken      string   `toml:"app_token"`
	SigningSecret string   `toml:"signing_secret"`
	Trusted       []string `toml:"trusted"`
	APIURL        string   `toml:"api_url"`
}

// Check implements [config.Section].
func (cfg *Config) Check(c *config.Checker) {
	c.Trust(cfg.Trusted)
	c.Reference("bot_token", &cfg.BotToken)
	c.Reference("app_token", &cfg.AppToken)
	c.Reference("signing_secret", &cfg.SigningSecret)
	switch hears := cfg.AppToken != "" || cfg.SigningSecret != ""; {
	case hears && cfg.BotToken == "":
		c.Fail("", "needs bot_token, the app's Bot User OAuth Token")
	case !hears && cfg.BotToken != "":
		c.Fail("", "needs app_token for Socket Mode, or signing_secret for the Events API")
	}
	for _, id := range cfg.Trusted {
		if !isMemberID(id) {
			c.Fail("trusted", `has %q; use member IDs, such as "U0123ABCD", from "Copy member ID" in a profile`, id)
		}
	}
	c.TokenURL("api_url", cfg.APIURL)
}

func isMemberID(id string) bool { return id == strings.ToUpper(id) && !strings.ContainsAny(id, "@ ") }

func checkHandle(handle string) error {
	if !isMemberID(handle) {
		return errors.New(`must be a member ID, such as "U0123ABCD", from "Copy member ID" in a profile`)
	}
	return nil
}
