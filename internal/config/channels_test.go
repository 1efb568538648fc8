package config_test

import (
	"strings"
	"testing"
	"time"

	"earshot/internal/app"
	"earshot/internal/config"
	"earshot/internal/testenv"
)

func TestBadRulesSchedulesAndPeopleAreExplained(t *testing.T) {
	for want, text := range map[string]string{
		"needs an action":     "[[gate.rules]]\nsource = \"github\"",
		"name a kind":         "[[gate.rules]]\naction = \"wake\"",
		"neither a pattern":   "[[gate.rules]]\naction = \"tell\"\nauthor = [1]",
		"{{summary}}":         "[[gate.rules]]\naction = \"start\"\nkind = \"*\"\ntask = \"{{body}}\"",
		"[workers.deep]":      "[[gate.rules]]\naction = \"start\"\nkind = \"*\"\ntask = \"Go.\"\nprofile = \"deep\"",
		"unknown key":         "[[gate.rules]]\naction = \"tell\"\ntrusted = true",
		"either cron or at":   "[schedules.a]\ntext = \"Go.\"",
		"the [slack] section": "[schedules.a]\ntext = \"Go.\"\ncron = \"@daily\"\nslack = \"C1\"",
		"one person":          "[people.a]\ngithub = \"Sam\"\n[people.b]\ngithub = \"@sam\"",
		"owner's token":       "[people.owner]\nslack = \"U1\"",
	} {
		if _, err := app.Schema().Parse("config.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line ") {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestCronRunsOnceOnTheDaysThatClocksChange(t *testing.T) {
	for _, c := range []struct{ zone, cron, from, want string }{
		{"America/New_York", "30 2 * * *", "2027-03-13T12:00:00Z", "Mar 14 03:30, Mar 15 02:30"},
		{"Europe/Berlin", "30 2 * * *", "2027-03-27T12:00:00Z", "Mar 28 03:30, Mar 29 02:30"},
		{"America/New_York", "30 1 * * *", "2027-11-06T12:00:00Z", "Nov 7 01:30, Nov 8 01:30"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30T12:00:00Z", "Oct 31 02:30, Nov 1 02:30"},
	} {
		timing := config.Timing{Cron: c.cron, Zone: c.zone}
		if _, err := timing.Location(); err != nil {
			testenv.Missing(t, "tzdata")
		}
		from, _ := time.Parse(time.RFC3339, c.from)
		first, _ := timing.Next(from)
		second, err := timing.Next(first)
		if got := first.Format("Jan 2 15:04, ") + second.Format("Jan 2 15:04"); got != c.want {
			t.Errorf("%+v: %s, %v", c, got, err)
		}
	}
}
