package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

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
