package config

import "sync/atomic"

// Live holds the configuration in force, which a reload replaces whole.
// Keep the Live, call [Live.Now] at the time of use, and keep nothing of the answer.
type Live struct {
	now atomic.Pointer[Config]
}

// NewLive puts a configuration in force.
func NewLive(config *Config) *Live {
	live := new(Live)
	live.now.Store(config)
	return live
}

// Now returns the configuration in force, which nobody may change.
func (l *Live) Now() *Config { return l.now.Load() }

// Replace puts another configuration in force.
func (l *Live) Replace(config *Config) { l.now.Store(config) }
