package config

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// A Channel is what reading the file needs to know of a channel.
type Channel struct {
	// Name is that of its section, and its key under [people.NAME], [places.NAME] and [schedules.NAME].
	Name string
	// Section points to an empty struct with a toml tag on each key. Only its type is used.
	Section Section
	// CheckHandle says what is wrong with a person's handle. Nil takes any.
	CheckHandle func(handle string) error
	// Target says where a place's value leads, or what is wrong with it. Nil means that no place can be on the channel.
	Target func(config *Config, value string) (Target, error)
}

// Locate is [Channel.Target] for any channel, with the address made whole.
func (c Channel) Locate(config *Config, value string) (Target, error) {
	if c.Target == nil {
		return Target{}, fmt.Errorf("%s has no places", c.Name)
	}
	target, err := c.Target(config, value)
	if err != nil {
		return Target{}, err
	}
	target.To.Channel = c.Name
	return target, nil
}

// HasChannel reports whether the file has anything under a channel's name. One that it knows nothing of counts as there.
func (c *Config) HasChannel(name string) bool {
	section, known := c.Channels[name]
	return !known || !reflect.ValueOf(section).Elem().IsZero()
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

// AllowPush lets the runner push to the people's branches that fit these patterns, on the channel whose section is being checked.
func (c *Checker) AllowPush(patterns []string) { c.config.PushBranches[c.name] = patterns }

// SettingsOf returns a channel's section as text, without the people whom it trusts: the hub knows those, not the channel.
func (c *Config) SettingsOf(channel string) string {
	var keys map[string]any
	text, _ := json.Marshal(c.Channels[channel]) // What TOML gave, JSON takes.
	_ = json.Unmarshal(text, &keys)
	delete(keys, "Trusted")
	return fmt.Sprint(keys)
}
