package team

import (
	"context"
	"fmt"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/schedule"
	"earshot/internal/testenv"
)

func TestASkippedTimeRunsAnHourLaterHoweverItIsGiven(t *testing.T) {
	t.Parallel()
	const name = "America/New_York"
	zone, err := time.LoadLocation(name)
	if err != nil {
		testenv.Missing(t, "tzdata")
	}
	_, jump := time.Date(time.Now().Year()+1, 1, 1, 0, 0, 0, 0, zone).ZoneBounds()
	if jump.IsZero() {
		t.Skip("skipped: the clocks there change no more")
	}
	at := jump.Format(time.DateOnly) + " 02:30"
	w := rig.Start(t, rig.Options{
		Env:    []string{"TZ=" + name},
		Config: fmt.Sprintf("[schedules.night]\nat = %q\nzone = %q\ntext = 'From the file.'", at, name),
		Script: func(_ context.Context, req modeltest.Request) modeltest.Reply {
			if news := rig.NewsIn(req); len(news) > 0 {
				return rig.Call("schedule", rig.Args{"action": "add", "trigger": news[0].ID, "at": at, "zone": name, "text": "From the Router."})
			}
			return modeltest.Reply{Text: "Set."}
		},
	})
	w.MustRun("schedules", "add", "--at", at, "--zone", name, "From the API.")
	w.MustRun("schedules", "add", "--at", at, "On the hub's own clocks.")
	w.MustRun("send", "check the deploy at "+at)
	var all []schedule.Schedule
	rig.Eventually(t, "four schedules", func() bool {
		all = rig.List[schedule.Schedule](w.API, "/schedules")
		return len(all) == 4
	})
	for _, s := range all {
		if want := jump.Add(30 * time.Minute); !s.Next.Equal(want) {
			t.Errorf("%q runs at %s, want %s", s.Text, s.Next.In(zone), want)
		}
	}
}
