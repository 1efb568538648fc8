package config

import (
	"strings"
	"testing"
	"time"
)

func TestKeepBodies(t *testing.T) {
	for text, want := range map[string]time.Duration{``: 0, `keep_bodies = "90d"`: 90 * day, `keep_bodies = "36h"`: 36 * time.Hour} {
		if c, err := Parse("c.toml", []byte("[limits]\n"+text)); err != nil || c.Limits.KeepBodies.Duration != want {
			t.Errorf("%s: %v, want %v", text, err, want)
		}
	}
	for text, want := range map[string]string{
		"[limits]\nkeep_bodies = \"6m\"":           "under a day",
		"[limits]\nkeep_bodies = \"0d\"":           "under a day",
		"[limits]\nkeep_bodies = \"-48h\"":         "under a day",
		"[limits]\nkeep_bodies = \"1y\"":           `such as "90d"`,
		"[limits]\nkeep_bodies = \"\"":             `such as "90d"`,
		"[limits]\nkeep_bodies = \"99999999999d\"": `such as "90d"`,
		"[limits]\nkeep_bodies = 90":               `such as "90d"`,
		"[limits]\nkeep_bodies = true":             `such as "90d"`,
		"keep_bodies = \"90d\"":                    "under [limits]",
		"[hub]\nkeep_bodies = \"90d\"":             "under [limits]",
		"[storage]\nkeep_bodies = \"90d\"":         "under [limits]",
	} {
		if _, err := Parse("c.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}
