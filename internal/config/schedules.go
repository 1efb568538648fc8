package config

import (
	"cmp"
	"strings"
	"time"
)

// Schedule is a [schedules.NAME] section.
type Schedule struct {
	Cron string `toml:"cron"`
	At   string `toml:"at"`
	Zone string `toml:"zone"`
	Text string `toml:"text"`
	// Thread is "chat" or a topic's name.
	Thread string `toml:"thread"`
	// DeliverTo is the place that gets the answer, besides the Thread.
	DeliverTo string `toml:"deliver_to"`
	// targets are channel keys, as a place has. They give the schedule a place of its own.
	targets map[string]string
	own     Target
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
	s.checkPlace(c)
}

func (s *Schedule) checkPlace(c *Checker) {
	switch {
	case len(s.targets) == 0:
		c.checkPlace("deliver_to", &s.DeliverTo)
	case s.DeliverTo != "":
		c.Fail("deliver_to", "cannot be set together with a channel's key; keep one of them")
	default:
		s.own, s.DeliverTo = c.target(s.targets), schedulePlace+c.name
	}
}
