package config

import (
	"cmp"
	"strings"
)

// Person is a [people.NAME] section: one person across channels.
type Person struct {
	Role string `toml:"role"`
	// Handles has the person's handle on each channel that they have one on.
	Handles map[string]string `toml:"-"`
	// direct reaches them in private, if any of those does.
	direct Target
}

// Check lets no two people share a name or a handle, as those decide whose private Threads are whose.
func (p *Person) Check(c *Checker) {
	c.oneOf("role", p.Role, "owner", "approver", "member")
	p.Role, p.direct = cmp.Or(p.Role, "member"), c.directTarget(*p)
	switch {
	case c.name == "" || strings.Contains(c.name, ":"):
		c.Fail("", `needs another name, with no ":" in it`)
	case c.name == "owner" && p.Role != "owner":
		c.Fail("", `has the name of the owner's token; choose another, or set role = "owner"`)
	}
	for _, channel := range c.schema.Channels {
		if handle := p.Handles[channel.Name]; handle != "" && channel.CheckHandle != nil {
			if err := channel.CheckHandle(handle); err != nil {
				c.Fail(channel.Name, "%v", err)
			}
		}
	}
	for name, other := range c.config.People {
		for source, handle := range p.Handles {
			if name < c.name && strings.EqualFold(strings.TrimPrefix(handle, "@"), strings.TrimPrefix(other.Handles[source], "@")) {
				c.Fail(source, "is also that of people.%s; a handle belongs to one person", name)
			}
		}
	}
}
