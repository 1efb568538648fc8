// Package period reads the times that people and models give as since and until.
package period

import (
	"math"
	"strconv"
	"strings"
	"time"

	"earshot/internal/lazy"
	"earshot/internal/record"
)

// A Period includes Since and leaves out Until. A zero time is no bound.
type Period struct{ Since, Until time.Time }

// Millis is the period as the store has times.
func (p Period) Millis() (since, until int64) {
	if since = max(p.Since.UnixMilli(), 0); p.Until.IsZero() {
		return since, math.MaxInt64
	}
	return since, max(p.Until.UnixMilli(), 0)
}

// Parse reads both ends of a period. The names of days go by the zone of now; a date, or a time with no offset, is in UTC.
// A day or a week stands for its start, unless it is both ends: then the period is all of it.
func Parse(since, until string, now time.Time) (Period, error) {
	from, _, err := moment(since, now)
	if err != nil {
		return Period{}, err
	}
	to, form, err := moment(until, now)
	switch {
	case err != nil || from.IsZero() || to.IsZero() || from.Before(to):
		return Period{from, to}, err
	case form == week || form == weekday && !from.Equal(to):
		to = to.AddDate(0, 0, 7) // "monday" to "friday", asked on a Wednesday
	case form != instant:
		to = to.AddDate(0, 0, 1)
	}
	if !from.Before(to) {
		return Period{}, record.Invalid("since (%s) is not before until (%s); swap them, or leave one out",
			record.Line(since, 40), record.Line(until, 40))
	}
	return Period{from, to}, nil
}

// A form is how a moment was written.
type form int

const (
	instant form = iota
	day
	weekday
	week
)

func moment(text string, now time.Time) (time.Time, form, error) {
	text = strings.TrimSpace(text)
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return t, day, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		if t, err := time.Parse(layout, strings.TrimSuffix(text, " UTC")); err == nil {
			return t, instant, nil
		}
	}
	daysAgo := func(days int) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day()-days, 0, 0, 0, 0, now.Location())
	}
	word, sinceMonday := strings.ToLower(text), (int(now.Weekday())+6)%7
	switch word {
	case "":
		return time.Time{}, instant, nil
	case "now":
		return now, instant, nil
	case "today":
		return daysAgo(0), day, nil
	case "yesterday":
		return daysAgo(1), day, nil
	case "tomorrow":
		return daysAgo(-1), day, nil
	case "this week":
		return daysAgo(sinceMonday), week, nil
	case "last week":
		return daysAgo(sinceMonday + 7), week, nil
	}
	name, last := strings.CutPrefix(word, "last ")
	for days := range 7 {
		if last {
			days++ // "last friday" is never today
		}
		if full := strings.ToLower(daysAgo(days).Weekday().String()); len(name) >= 3 && strings.HasPrefix(full, name) {
			return daysAgo(days), weekday, nil
		}
	}
	if t, ok := ago(name, now); ok {
		return t, instant, nil
	}
	return time.Time{}, instant, record.Invalid("%q is not a time; write today, yesterday, a weekday, 2026-03-14, 2026-03-14T09:30:00Z, "+
		"or an age such as 36h or 7d", record.Line(text, 40))
}

var age = lazy.Regexp(`^(\d{1,5}) ?(minute|hour|d|day|w|week)s?$`)

func ago(text string, now time.Time) (time.Time, bool) {
	text = strings.TrimSuffix(text, " ago")
	match := age().FindStringSubmatch(text)
	if match == nil {
		length, err := time.ParseDuration(text)
		return now.Add(-length), err == nil && length >= 0
	}
	n, _ := strconv.Atoi(match[1]) // It is a few digits.
	switch match[2][0] {
	case 'm':
		return now.Add(-time.Duration(n) * time.Minute), true
	case 'h':
		return now.Add(-time.Duration(n) * time.Hour), true
	case 'w':
		n *= 7
	}
	return now.AddDate(0, 0, -n), true
}
