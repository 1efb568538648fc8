package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"earshot/internal/record"
)

// Schedule is a [schedules.NAME] section.
type Schedule struct {
	Cron string `toml:"cron"`
	At   string `toml:"at"`
	Zone string `toml:"zone"`
	Text string `toml:"text"`
	// Thread is "chat" or a topic's name.
	Thread string `toml:"thread"`
	// To is where the answer is posted, besides the Thread.
	To record.Address `toml:"-"`
	// targets is what the file says of that, by channel.
	targets map[string]string
}

// MaxScheduleText is the most bytes in a schedule's text.
const MaxScheduleText = 2000

// Timing returns when the schedule runs.
func (s Schedule) Timing() Timing { return Timing{s.Cron, s.At, s.Zone} }

func (s *Schedule) Check(c *Checker) {
	s.Thread = cmp.Or(s.Thread, "chat")
	if !plainName.MatchString(c.name) {
		c.Fail("", "needs another name: %s", plainNameRule)
	}
	if _, err := s.Timing().Next(time.Now()); err != nil {
		c.Fail("", "cannot run: %v", err)
	}
	if strings.TrimSpace(s.Text) == "" || len(s.Text) > MaxScheduleText {
		c.Fail("text", "must say what to do, in up to %d bytes", MaxScheduleText)
	}
	if strings.HasPrefix(s.Thread, "thr_") || len(s.Thread) > 200 {
		c.Fail("thread", `must be "chat" or a topic's name of up to 200 bytes, not a Thread's ID`)
	}
	s.checkTarget(c)
}

func (s *Schedule) checkTarget(c *Checker) {
	named := slices.DeleteFunc(slices.Clone(c.schema.Channels), func(channel Channel) bool { return s.targets[channel.Name] == "" })
	if len(named) == 0 {
		return
	}
	channel := named[0]
	if len(named) > 1 {
		c.Fail(channel.Name, "cannot be set together with %s; keep one of them", named[1].Name)
		return
	}
	to, err := channel.Address(c.config, s.targets[channel.Name])
	if err != nil {
		c.Fail(channel.Name, "%v", err)
	}
	s.To = record.Address{Channel: channel.Name, To: to}
}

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
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04Z07:00", "2006-01-02 15:04:05", "2006-01-02 15:04"} {
		for _, form := range []string{t.At, strings.Replace(t.At, "T", " ", 1)} {
			switch at, err := time.ParseInLocation(layout, form, zone); {
			case err != nil:
			case at.After(after):
				return at, nil
			default:
				return time.Time{}, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf(`%.60q is not a time; write it like "2030-01-31 09:00"`, t.At)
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
	on := func(t time.Time, zone *time.Location) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, zone)
	}
	for wall := spec.Next(on(after, time.UTC)); !wall.IsZero(); wall = spec.Next(wall) {
		next := on(wall, after.Location())
		if early := wall.Sub(on(next, time.UTC)); early > 0 {
			next = next.Add(early) // the clocks skipped this time
		}
		if next.After(after) {
			return next, nil
		}
	}
	return time.Time{}, fmt.Errorf("the cron %q names a day that never comes", expression)
}
