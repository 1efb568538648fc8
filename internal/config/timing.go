package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// A Timing says when something runs: by Cron or once At a time, on the clocks
// of Zone. An empty Zone is this machine's.
type Timing struct{ Cron, At, Zone string }

// Location returns the time zone.
func (t Timing) Location() (*time.Location, error) {
	zone, err := time.LoadLocation(cmp.Or(t.Zone, "Local"))
	if err != nil {
		return nil, fmt.Errorf(`the time zone %.60q is not known; use a name such as "Europe/Berlin", `+
			`and install tzdata if this system lacks it`, t.Zone)
	}
	return zone, nil
}

// Next returns the first run after a time, or zero if there is none.
func (t Timing) Next(after time.Time) (time.Time, error) {
	zone, err := t.Location()
	switch {
	case err != nil:
		return time.Time{}, err
	case (t.Cron == "") == (t.At == ""):
		return time.Time{}, errors.New("give either cron or at")
	case t.Cron != "":
		return nextByCron(t.Cron, after.In(zone))
	}
	moments, err := momentsAt(t.At, zone)
	for _, at := range moments {
		if at.After(after) {
			return at, nil
		}
	}
	return time.Time{}, err
}

// momentsAt reads a time. One with no offset is on the clocks of zone, which may show it twice.
func momentsAt(text string, zone *time.Location) ([]time.Time, error) {
	form := strings.Replace(text, "T", " ", 1)
	for _, layout := range []string{"2006-01-02 15:04:05", "2006-01-02 15:04"} {
		if at, err := time.Parse(layout+"Z07:00", form); err == nil {
			return []time.Time{at}, nil
		}
		if wall, err := time.Parse(layout, form); err == nil {
			moments, _ := momentsOf(wall, zone)
			return moments, nil
		}
	}
	return nil, fmt.Errorf(`%.60q is not a time; write it like "2030-01-31 09:00"`, text)
}

// momentsOf returns when the clocks of zone show wall, a reading that is given in UTC, the earlier first.
// One that they skip comes as much later as they jump. [time.Date] promises neither, and differs east and west.
func momentsOf(wall time.Time, zone *time.Location) (moments []time.Time, skipped bool) {
	before, after := offsetAt(wall.AddDate(0, 0, -1), zone), offsetAt(wall.AddDate(0, 0, 1), zone)
	for _, offset := range slices.Compact([]time.Duration{before, after}) {
		if at := wall.Add(-offset); offsetAt(at, zone) == offset {
			moments = append(moments, at.In(zone))
		}
	}
	if len(moments) == 0 {
		return []time.Time{wall.Add(-before).In(zone)}, true
	}
	return moments, false
}

func offsetAt(at time.Time, zone *time.Location) time.Duration {
	_, seconds := at.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// nextByCron counts in wall-clock time. The library by itself would skip a run
// on the day that clocks go forward, and make two on the day that they go back.
func nextByCron(expression string, after time.Time) (time.Time, error) {
	if strings.Contains(expression, "=") || strings.Contains(expression, "@every") {
		return time.Time{}, errors.New(`write cron as five fields, such as "0 9 * * mon-fri", and the time zone as zone`)
	}
	spec, err := cron.ParseStandard(expression)
	if err != nil {
		return time.Time{}, fmt.Errorf(`cron is minute, hour, day, month and weekday (0 to 6 from Sunday), `+
			`such as "0 9 * * mon-fri": %.100s`, err.Error())
	}
	// Just after a jump, the skipped times are still to come, and among the ones that follow them.
	zone := after.Location()
	from := after.UTC().Add(min(offsetAt(after, zone), offsetAt(after.Add(-24*time.Hour), zone)))
	var next time.Time
	for wall := spec.Next(from); !wall.IsZero(); wall = spec.Next(wall) {
		moments, skipped := momentsOf(wall, zone)
		if !moments[0].After(after) {
			continue
		}
		if next.IsZero() || moments[0].Before(next) {
			next = moments[0]
		}
		if !skipped {
			break
		}
	}
	if next.IsZero() {
		return next, fmt.Errorf("the cron %q names a day that never comes", expression)
	}
	return next, nil
}
