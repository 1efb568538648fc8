package config_test

import (
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/testenv"
)

func moment(t *testing.T, text string) time.Time {
	t.Helper()
	if _, err := time.LoadLocation("Europe/Berlin"); err != nil {
		testenv.Missing(t, "tzdata")
	}
	at, err := time.Parse("2006-01-02 15:04Z07:00", text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestATimeThatTheClocksSkipOrRepeat(t *testing.T) {
	for _, c := range []struct{ zone, wall, want string }{
		{"America/New_York", "2030-03-10 02:30", "2030-03-10 03:30-04:00"},
		{"America/New_York", "2030-03-10 02:00", "2030-03-10 03:00-04:00"},
		{"America/New_York", "2030-03-10 01:59", "2030-03-10 01:59-05:00"},
		{"America/New_York", "2030-03-10 03:00", "2030-03-10 03:00-04:00"},
		{"America/New_York", "2030-11-03 01:30", "2030-11-03 01:30-04:00"},
		{"America/New_York", "2030-11-03 02:00", "2030-11-03 02:00-05:00"},
		{"Europe/Berlin", "2030-03-31 02:30", "2030-03-31 03:30+02:00"},
		{"Europe/Berlin", "2030-10-27 02:30", "2030-10-27 02:30+02:00"},
		{"Europe/Dublin", "2030-03-31 01:30", "2030-03-31 02:30+01:00"},
		{"Pacific/Auckland", "2030-04-07 02:30", "2030-04-07 02:30+13:00"},
		{"Australia/Lord_Howe", "2030-10-06 02:15", "2030-10-06 02:45+11:00"},
		{"Australia/Lord_Howe", "2030-04-07 01:45", "2030-04-07 01:45+11:00"},
		{"America/Sao_Paulo", "2018-11-04 00:00", "2018-11-04 01:00-02:00"},
		{"America/Sao_Paulo", "2019-02-16 23:30", "2019-02-16 23:30-02:00"},
		{"America/Nuuk", "2024-03-30 23:30", "2024-03-31 00:30-01:00"},
		{"Pacific/Apia", "2011-12-30 09:00", "2011-12-31 09:00+14:00"},
	} {
		want, wall := moment(t, c.want), moment(t, c.wall+"Z")
		for _, timing := range []config.Timing{
			{At: c.wall}, {At: c.wall + ":00"}, {At: strings.Replace(c.wall, " ", "T", 1)}, {At: c.want}, {Cron: wall.Format("4 15 2 1 *")},
		} {
			timing.Zone = c.zone
			for _, ahead := range []time.Duration{time.Minute, 72 * time.Hour} {
				if got, err := timing.Next(want.Add(-ahead)); err != nil || !got.Equal(want) {
					t.Errorf("%+v, %s ahead, runs at %s (%v), want %s", timing, ahead, got, err, c.want)
				}
			}
			if again, _ := timing.Next(want); timing.Cron != "" && again.Sub(want) < 48*time.Hour {
				t.Errorf("%+v runs again at %s", timing, again)
			}
		}
	}
}

func TestAOneOffTimeThatIsSetBetweenItsTwoShowingsHasNotPassed(t *testing.T) {
	timing := config.Timing{At: "2030-10-27 02:30", Zone: "Europe/Berlin"}
	if got, err := timing.Next(moment(t, "2030-10-27 02:10+01:00")); err != nil || !got.Equal(moment(t, "2030-10-27 02:30+01:00")) {
		t.Errorf("it runs at %s (%v)", got, err)
	}
}

func TestACronLosesNoRunInAJump(t *testing.T) {
	for _, c := range []struct{ cron, zone, from, want string }{
		{"15,45 2 * * *", "America/New_York", "2030-03-10 00:00-05:00", "10 03:15, 10 03:45, 11 02:15"},
		{"30 2,3 * * *", "Europe/Berlin", "2030-03-31 00:00+01:00", "31 03:30, 01 02:30, 01 03:30"},
		{"20,40 2 * * *", "Australia/Lord_Howe", "2030-10-06 00:00+10:30", "06 02:40, 06 02:50, 07 02:20"},
		{"0 9 * * *", "Pacific/Apia", "2011-12-29 00:00-10:00", "29 09:00, 31 09:00, 01 09:00"},
	} {
		var runs []string
		for at := moment(t, c.from); len(runs) < 3; runs = append(runs, at.Format("02 15:04")) {
			at, _ = config.Timing{Cron: c.cron, Zone: c.zone}.Next(at)
		}
		if got := strings.Join(runs, ", "); got != c.want {
			t.Errorf("%q in %s runs at %s, want %s", c.cron, c.zone, got, c.want)
		}
	}
}
