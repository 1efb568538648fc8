package config

import (
	"fmt"
	"time"
)

// A Duration is written as "90s", "20m" or "1h30m". Zero means not set.
type Duration struct{ time.Duration }

// UnmarshalText reads a positive duration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf(`%q is not a length of time; write it like "90s", "20m" or "1h30m"`, text)
	}
	d.Duration = parsed
	return nil
}
