package config

import (
	"slices"
	"strings"
)

// Hook is a [hooks.NAME] section: a source that posts JSON to /hooks/NAME.
type Hook struct {
	// Secret checks a Standard Webhooks signature. Token is the alternative.
	Secret      string `toml:"secret"`
	Token       string `toml:"token"`
	TokenHeader string `toml:"token_header"`

	// These are templates, in which {{a.b}} is a field of the JSON.
	Thread  string `toml:"thread"`
	Title   string `toml:"title"`
	Summary string `toml:"summary"`
	Text    string `toml:"text"`
	URL     string `toml:"url"`
	Dedupe  string `toml:"dedupe"`

	Gate string `toml:"gate"`
	// WakeWhen maps paths to values. If set, only a match on every path wakes.
	WakeWhen map[string][]string `toml:"wake_when"`
	// DeliverTo is the place that gets the answers to its events.
	DeliverTo string `toml:"deliver_to"`
}

func (h *Hook) Check(c *Checker) {
	checkHookName(c)
	c.Reference("secret", &h.Secret)
	c.Reference("token", &h.Token)
	c.checkPlace("deliver_to", &h.DeliverTo)
	c.oneOf("gate", h.Gate, "wake", "tell", "store")
	if (h.Secret == "") == (h.Token == "") {
		c.Fail("", "needs either secret, for Standard Webhooks signatures, or token")
	}
	if h.TokenHeader != "" && h.Token == "" {
		c.Fail("token_header", "has no use without token")
	}
	template := func(key, text string) {
		for _, field := range strings.Split(text, "{{")[1:] {
			if path, _, closed := strings.Cut(field, "}}"); !closed || strings.TrimSpace(path) == "" {
				c.Fail(key, "has an empty or unclosed field; write one like {{build.state}}")
			}
		}
	}
	template("thread", h.Thread)
	template("title", h.Title)
	template("summary", h.Summary)
	template("text", h.Text)
	template("url", h.URL)
	template("dedupe", h.Dedupe)
	if h.Dedupe != "" && !strings.Contains(h.Dedupe, "{{") {
		c.Fail("dedupe", `names no field, so only one event would ever be stored; write it like "{{id}}"`)
	}
}

// checkHookName refuses a name that could not be a path, or would let a hook
// speak as one of the built-in sources.
func checkHookName(c *Checker) {
	if c.name == "" || strings.Trim(c.name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		c.Fail("", "is named %q; use lower-case letters, digits, - and _", c.name)
	}
	if c.config.Channels[c.name] != nil || slices.Contains([]string{"api", "earshot", "schedule", "mcp", "callback"}, c.name) {
		c.Fail("", "is named %q, like a built-in source; choose another name", c.name)
	}
}
