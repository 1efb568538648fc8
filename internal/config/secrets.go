package config

import "slices"

// A Secret is a key that refers to one.
type Secret struct {
	// Section is a table's dotted name, such as "hooks.alerts".
	Section, Key, Reference string
}

// SecretsOf returns the secrets of one section.
func (c *Config) SecretsOf(section string) []Secret {
	return slices.DeleteFunc(slices.Clone(c.Secrets), func(s Secret) bool { return s.Section != section })
}

// References returns every reference to a secret that the sections hold.
func (c *Config) References() (all []string) {
	for _, s := range c.Secrets {
		all = append(all, s.Reference)
	}
	return all
}
