package config

import (
	"slices"
	"strings"
)

// TrustedOn returns the handles that count on a channel: those of its section and those under [people].
func (c *Config) TrustedOn(channel string) []string {
	handles := slices.Clone(c.Trusted[channel])
	for _, person := range c.People {
		if handle := person.Handles[channel]; handle != "" {
			handles = append(handles, handle)
		}
	}
	for i, handle := range handles {
		handles[i] = strings.TrimPrefix(handle, "@")
	}
	return handles
}
