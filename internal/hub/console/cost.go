package console

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"earshot/internal/hub/api"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/record"
)

const defaultDays, maxDays, maxBars = 14, 90, 10

// A bar is what one day, agent or model used. Size is its share of the largest
// and Cached that of its own prompt tokens, in percent.
type bar struct {
	spend.Row
	Name, About  string
	Size, Cached float64
}

// Tokens is what is shown in place of a cost that is not known.
func (b bar) Tokens() int { return b.Prompt + b.Output }

// A column is a day's bar, placed in percent.
type column struct {
	bar
	X, Y, Width float64
}

type costs struct {
	Days           int
	Total          bar
	Caps           []spend.Cap
	ByDay          []column
	Peak           bar
	Agents, Models []bar
	// InTokens is set when no price is known, so that bars measure tokens.
	InTokens bool
}

func sum(rows []spend.Row) (total spend.Row) {
	for _, row := range rows {
		total = total.Plus(row)
	}
	return total
}

func costPage(v *visit) (view, error) {
	c := costs{Days: int(min(max(v.number("days", defaultDays), 1), maxDays))}
	report, err := get[api.Cost](v, "/cost?days="+strconv.Itoa(c.Days))
	if err != nil {
		return view{}, err
	}
	total := sum(report.Items)
	c.Caps, c.InTokens = report.Caps, total.Cost == 0
	c.Total = bar{Row: total, Cached: percent(total.CacheRead, total.Prompt)}
	c.placeDays(c.bars(report.Items, maxDays, func(row spend.Row) string { return row.Day }))
	c.Models = c.bars(report.Items, maxBars, func(row spend.Row) string { return row.Model })
	c.Agents = c.bars(report.Items, maxBars, func(row spend.Row) string { return row.Agent })
	for i, agent := range c.Agents {
		if w, err := crew.Get(v.r, agent.Name); err != nil && !errors.Is(err, record.ErrNotFound) {
			return view{}, err
		} else if v.viewer.Sees(w.PrivateTo) {
			c.Agents[i].About = w.Task
		}
	}
	return view{Template: "cost", Title: "Cost", Section: "cost", Page: c}, nil
}

func (c *costs) measure(b bar) float64 {
	if c.InTokens {
		return float64(b.Tokens())
	}
	return b.Cost
}

// bars adds the rows up by a name, largest first. Past the most, the rest are one.
func (c *costs) bars(rows []spend.Row, most int, name func(spend.Row) string) []bar {
	named := map[string]bar{}
	for _, row := range rows {
		named[name(row)] = bar{Name: name(row), Row: named[name(row)].Plus(row)}
	}
	bars := slices.SortedFunc(maps.Values(named), func(a, b bar) int {
		return cmp.Or(cmp.Compare(c.measure(b), c.measure(a)), cmp.Compare(a.Name, b.Name))
	})
	if len(bars) > most {
		rest := bar{Name: plural(len(bars)-most, "other")}
		for _, b := range bars[most:] {
			rest.Row = rest.Plus(b.Row)
		}
		bars = append(bars[:most], rest)
	}
	for i, b := range bars {
		bars[i].Size = percent(c.measure(b), max(c.measure(bars[0]), c.measure(bars[len(bars)-1])))
		bars[i].Cached = percent(b.CacheRead, b.Prompt)
	}
	return bars
}

// placeDays gives every day a column, those without a call too.
func (c *costs) placeDays(days []bar) {
	if len(days) > 0 {
		c.Peak = days[0]
	}
	slot := 100 / float64(c.Days)
	for i := range c.Days {
		day := bar{Name: time.Now().UTC().AddDate(0, 0, i+1-c.Days).Format(time.DateOnly)}
		if found := slices.IndexFunc(days, func(b bar) bool { return b.Name == day.Name }); found >= 0 {
			day = days[found]
		}
		day.Size = max(day.Size, 1)
		c.ByDay = append(c.ByDay, column{day, slot * (float64(i) + 0.15), 100 - day.Size, slot * 0.7})
	}
}
