package config

import (
	"net"
	"net/url"
)

// A Channel is what reading the file needs to know of a channel.
type Channel struct {
	// Name is that of its section, and its key under [people.NAME] and [schedules.NAME].
	Name string
	// Section points to an empty struct with a toml tag on each key. Only its type is used.
	Section Section
	// CheckHandle says what is wrong with a person's handle. Nil takes any.
	CheckHandle func(handle string) error
	// Address turns a schedule's target into an address to reply to, or says what is
	// wrong with it. Nil means that no schedule can post on the channel.
	Address func(config *Config, target string) (string, error)
}

// SectionOf returns the channel section of the type S, which is empty if the file has none.
func SectionOf[S any](config *Config) (empty S) {
	for _, section := range config.Channels {
		if found, ok := any(section).(*S); ok {
			return *found
		}
	}
	return empty
}

// Trust makes these handles count on the channel whose section is being checked.
func (c *Checker) Trust(handles []string) { c.config.Trusted[c.name] = handles }

// AllowPush lets the runner push to the people's branches that fit these patterns.
func (c *Checker) AllowPush(patterns []string) {
	c.config.PushBranches = append(c.config.PushBranches, patterns...)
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
	if address.Scheme != "https" && (address.Scheme != "http" || !IsLoopback(address.Hostname())) {
		c.Fail(key, "must start with https://; plain http is only for a loopback address")
	}
}

// IsLoopback reports whether what is sent to a host stays on this machine.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
