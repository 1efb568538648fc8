package config

import (
	"slices"
	"strings"
)

// minContextTokens leaves room for a prompt, its tools and one event.
const minContextTokens = 4000

// Router is the [router] section.
type Router struct {
	Model         string   `toml:"model"`
	Fallback      []string `toml:"fallback"`
	ContextTokens int      `toml:"context_tokens"`
	PassThrough   *bool    `toml:"pass_through"`
}

func (r *Router) Check(c *Checker) {
	c.modelName("model", r.Model)
	c.modelName("fallback", r.Fallback...)
	c.atLeast("context_tokens", &r.ContextTokens, minContextTokens, 16000)
}

// PassesThrough reports whether a topic's events go straight to the Worker that owns it.
func (r Router) PassesThrough() bool { return r.PassThrough == nil || *r.PassThrough }

// Profile is the [worker] section or a [workers.NAME] one.
type Profile struct {
	Model         string   `toml:"model"`
	Fallback      []string `toml:"fallback"`
	Description   string   `toml:"description"`
	ContextTokens int      `toml:"context_tokens"`
	Credentials   []string `toml:"credentials"`
	// MCP names the servers that it may use. Nil means all.
	MCP []string `toml:"mcp"`
}

// MayUse reports whether the profile allows an MCP server.
func (p Profile) MayUse(server string) bool { return p.MCP == nil || slices.Contains(p.MCP, server) }

// Covers reports whether the profile grants every credential and MCP server that another does.
func (p Profile) Covers(other Profile) bool {
	return !slices.ContainsFunc(other.Credentials, func(name string) bool { return !slices.Contains(p.Credentials, name) }) &&
		(p.MCP == nil || other.MCP != nil && !slices.ContainsFunc(other.MCP, func(server string) bool { return !p.MayUse(server) }))
}

func (p *Profile) Check(c *Checker) {
	c.modelName("model", p.Model)
	c.modelName("fallback", p.Fallback...)
	fallback := 100000
	if p != &c.config.Worker {
		fallback = c.config.Worker.ContextTokens
		if p.MCP == nil {
			p.MCP = c.config.Worker.MCP
		}
	}
	c.atLeast("context_tokens", &p.ContextTokens, minContextTokens, fallback)
}

// Profile returns the Worker profile with this name, or else the default one.
func (c *Config) Profile(name string) Profile {
	if profile, named := c.Workers[name]; named {
		return profile
	}
	return c.Worker
}

func (c *Checker) modelName(key string, values ...string) {
	for _, value := range values {
		if provider, name, _ := strings.Cut(value, "/"); value != "" && (provider == "" || name == "") {
			c.Fail(key, `is %q; write it as "PROVIDER/NAME", such as "anthropic/claude-sonnet-5-6"`, value)
		}
	}
}
