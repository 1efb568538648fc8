package config

import "strings"

// Slack is the [slack] section.
type Slack struct {
	BotToken string `toml:"bot_token"`
	// AppToken turns on Socket Mode, and SigningSecret the Events API.
	AppToken      string   `toml:"app_token"`
	SigningSecret string   `toml:"signing_secret"`
	Trusted       []string `toml:"trusted"`
	APIURL        string   `toml:"api_url"`
}

// Enabled reports whether the channel is configured.
func (s Slack) Enabled() bool { return s.BotToken != "" }

func (s *Slack) Check(c *Checker) {
	c.Reference("bot_token", s.BotToken)
	c.Reference("app_token", s.AppToken)
	c.Reference("signing_secret", s.SigningSecret)
	switch hears := s.AppToken != "" || s.SigningSecret != ""; {
	case hears && !s.Enabled():
		c.Fail("", "needs bot_token, the app's Bot User OAuth Token")
	case !hears && s.Enabled():
		c.Fail("", "needs app_token for Socket Mode, or signing_secret for the Events API")
	}
	for _, id := range s.Trusted {
		if !isSlackID(id) {
			c.Fail("trusted", `has %q; use member IDs, such as "U0123ABCD", from "Copy member ID" in a profile`, id)
		}
	}
	c.TokenURL("api_url", s.APIURL)
}

func isSlackID(id string) bool { return id == strings.ToUpper(id) && !strings.ContainsAny(id, "@ ") }
