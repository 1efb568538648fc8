package config

import (
	"cmp"
	"net/mail"
	"strings"
)

// Person is a [people.NAME] section: one person across channels.
type Person struct {
	Role   string `toml:"role"`
	GitHub string `toml:"github"`
	GitLab string `toml:"gitlab"`
	Slack  string `toml:"slack"`
	Mail   string `toml:"mail"`
}

// Handles returns the person's handle on each channel that they have one on.
func (p Person) Handles() map[string]string {
	handles := map[string]string{}
	for source, handle := range map[string]string{"github": p.GitHub, "gitlab": p.GitLab, "slack": p.Slack, "mail": p.Mail} {
		if handle != "" {
			handles[source] = strings.TrimPrefix(handle, "@")
		}
	}
	return handles
}

// A name decides whose private Threads are whose, so no two people may share one.
func (p *Person) Check(c *Checker) {
	c.oneOf("role", p.Role, "owner", "approver", "member")
	p.Role = cmp.Or(p.Role, "member")
	switch {
	case c.name == "" || strings.Contains(c.name, ":"):
		c.Fail("", `needs another name, with no ":" in it`)
	case c.name == "owner" && p.Role != "owner":
		c.Fail("", `has the name of the owner's token; choose another, or set role = "owner"`)
	}
	if p.Slack != "" && !isSlackID(p.Slack) {
		c.Fail("slack", `must be a member ID, such as "U0123ABCD", from "Copy member ID" in a profile`)
	}
	if parsed, err := mail.ParseAddress(p.Mail); p.Mail != "" && (err != nil || parsed.Address != p.Mail) {
		c.Fail("mail", `must be a plain address, such as "sam@example.com"`)
	}
	for name, other := range c.config.People {
		for source, handle := range p.Handles() {
			if name < c.name && strings.EqualFold(handle, other.Handles()[source]) {
				c.Fail(source, "is also that of people.%s; a handle belongs to one person", name)
			}
		}
	}
}
