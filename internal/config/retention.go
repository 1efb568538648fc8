package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// maxDays keeps a number of days within a [time.Duration].
	maxDays = 36500
)

// A Retention is how long something is kept, written as "90d" or "36h". Zero means for ever.
type Retention struct{ time.Duration }

// UnmarshalText refuses less than a day: what is dropped is gone, and "6m" is minutes.
func (r *Retention) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if number, ok := strings.CutSuffix(string(text), "d"); ok {
		if days, bad := strconv.Atoi(number); bad == nil && days >= 0 && days <= maxDays {
			parsed, err = time.Duration(days)*day, nil
		}
	}
	if err != nil {
		return fmt.Errorf(`%q is not a time to keep bodies for; write days or hours, such as "90d" or "36h", up to "%dd"`, text, maxDays)
	}
	if parsed < day {
		return fmt.Errorf(`%q is under a day, and what is dropped cannot be brought back; `+
			`write "1d" or more, or leave keep_bodies out to keep everything`, text)
	}
	r.Duration = parsed
	return nil
}
