// Package config reads Earshot's TOML configuration.
//
// Start at [Schema.Load]. A section's keys, defaults and checks are in one
// file, and a [Channel]'s are in that channel's package.
// A secret is always a reference, which is resolved where it is used.
package config

// Config is the whole configuration. A hub and a runner each read their own
// sections and pass over the others.
type Config struct {
	Providers map[string]Provider `toml:"providers"`
	Router    Router              `toml:"router"`
	Worker    Profile             `toml:"worker"`
	Workers   map[string]Profile  `toml:"workers"`
	Limits    Limits              `toml:"limits"`
	Search    Search              `toml:"search"`
	People    map[string]Person   `toml:"people"`
	Places    map[string]Place    `toml:"places"`
	Notify    Notify              `toml:"notify"`
	Callbacks Callbacks           `toml:"callbacks"`

	// Channels has each channel's section, by its name. See [SectionOf].
	Channels map[string]Section `toml:"-"`
	Hooks    map[string]Hook    `toml:"hooks"`

	Gate      Gate                 `toml:"gate"`
	Schedules map[string]Schedule  `toml:"schedules"`
	Hub       Hub                  `toml:"hub"`
	MCP       map[string]MCPServer `toml:"mcp"`

	// Sandbox is the only key outside any section.
	Sandbox     Sandbox               `toml:"sandbox"`
	Broker      Broker                `toml:"broker"`
	Runner      Runner                `toml:"runner"`
	Workspace   Workspace             `toml:"workspace"`
	Workspaces  map[string]Workspace  `toml:"workspaces"`
	Jobs        map[string]Job        `toml:"jobs"`
	Credentials map[string]Credential `toml:"credentials"`

	// Path is the file that was read, or that would have been.
	Path string `toml:"-"`
	// Lines has the line that first names each dotted key and table.
	Lines map[string]int `toml:"-"`
	// Secrets has every key that refers to one.
	Secrets []Secret `toml:"-"`
	// Trusted has the handles that each channel's section lists, by channel.
	Trusted map[string][]string `toml:"-"`
	// PushBranches are patterns of the people's branches that the runner may push to, by channel.
	PushBranches map[string][]string `toml:"-"`
}

// A Section is one table of the file, decoded.
type Section interface {
	// Check fills in the defaults, and reports what is wrong.
	Check(c *Checker)
}
