package period

import (
	"strings"
	"testing"
	"time"

	"earshot/internal/record"
)

func TestParse(t *testing.T) {
	// It is still Wednesday here, and Thursday in UTC.
	now := time.Date(2026, 3, 11, 22, 30, 0, 0, time.FixedZone("BRT", -3*3600))
	for given, want := range map[string]string{
		"|":                              "|",
		"yesterday|today":                "03-10 03:00|03-11 03:00",
		"Yesterday|yesterday":            "03-10 03:00|03-11 03:00",
		"today|now":                      "03-11 03:00|03-12 01:30",
		"2026-03-09|2026-03-09":          "03-09 00:00|03-10 00:00",
		"2026-03-09|2026-03-10":          "03-09 00:00|03-10 00:00",
		"2026-03-09 12:00|2026-03-09":    "03-09 12:00|03-10 00:00",
		"|yesterday":                     "|03-10 03:00",
		"mon|monday":                     "03-09 03:00|03-10 03:00",
		"monday|friday":                  "03-09 03:00|03-13 03:00",
		"last wednesday|wednesday":       "03-04 03:00|03-11 03:00",
		"last week|last week":            "03-02 03:00|03-09 03:00",
		"this week|":                     "03-09 03:00|",
		"last 24 hours|":                 "03-11 01:30|",
		"7d|36h":                         "03-05 01:30|03-10 13:30",
		"2 weeks ago|90 minutes":         "02-26 01:30|03-12 00:00",
		"2026-03-09T09:30:00+01:00|":     "03-09 08:30|",
		"2026-03-09T09:30:00|1 hour ago": "03-09 09:30|03-12 00:30",
	} {
		since, until, _ := strings.Cut(given, "|")
		p, err := Parse(since, until, now)
		write := func(at time.Time) string {
			return strings.TrimPrefix(at.UTC().Format("01-02 15:04"), "01-01 00:00")
		}
		if got := write(p.Since) + "|" + write(p.Until); got != want || err != nil {
			t.Errorf("%s gives %s, %v; want %s", given, got, err, want)
		}
	}
	for _, given := range []string{"soon|", "|-3h", "7|", "2026-02-30|", "today|yesterday", "1h|2h", "last|"} {
		since, until, _ := strings.Cut(given, "|")
		if p, err := Parse(since, until, now); !record.Refused(err) {
			t.Errorf("%s gives %v, %v", given, p, err)
		}
	}
}
