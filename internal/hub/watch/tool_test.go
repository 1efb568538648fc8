package watch

import (
	"testing"
	"time"
)

func TestAnExpiryInAnUnknownUnitIsRefused(t *testing.T) {
	for expires, want := range map[string]time.Duration{
		"7": 7 * day, "7d": 7 * day, "1 day": day, "2 days": 2 * day, "48h": 2 * day, "30s": 30 * time.Second,
		"1y": 0, "1a": 0, "2 s": 0, "1w": 0,
	} {
		_, life, err := parse(arguments{Kinds: []string{"pr_merged"}, Expires: expires})
		if life != want || (err != nil) != (want == 0) {
			t.Errorf("%q lasts %v (%v)", expires, life, err)
		}
	}
}
