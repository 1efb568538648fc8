package config

import (
	"cmp"
	"time"
)

// Limits is the [limits] section.
type Limits struct {
	// Workers caps the Workers that run at once. Waiting ones do not count.
	Workers int `toml:"workers"`
	// RepliesPerThread caps the messages posted to one outside Thread in an hour.
	RepliesPerThread int `toml:"replies_per_thread"`
	// KeepClones is how long a Worker's clone stays after its end.
	KeepClones Duration `toml:"keep_clones"`
	// KeepBodies is how long logs, payloads and jobs' output stay whole.
	KeepBodies Retention `toml:"keep_bodies"`

	// The caps on money, in US dollars.
	CostPerWorker float64 `toml:"cost_per_worker"`
	CostPerDay    float64 `toml:"cost_per_day"`
	CostTotal     float64 `toml:"cost_total"`
	// The same caps for models with no known price.
	TokensPerWorker int64 `toml:"tokens_per_worker"`
	TokensPerDay    int64 `toml:"tokens_per_day"`
	TokensTotal     int64 `toml:"tokens_total"`
}

func (l *Limits) Check(c *Checker) {
	c.atLeast("workers", &l.Workers, 1, 8)
	c.atLeast("replies_per_thread", &l.RepliesPerThread, 1, 30)
	l.KeepClones.Duration = cmp.Or(l.KeepClones.Duration, 7*24*time.Hour)
	checkCap(c, "cost_per_worker", &l.CostPerWorker, 10)
	checkCap(c, "cost_per_day", &l.CostPerDay, 30)
	checkCap(c, "cost_total", &l.CostTotal, 500)
	checkCap(c, "tokens_per_worker", &l.TokensPerWorker, 20e6)
	checkCap(c, "tokens_per_day", &l.TokensPerDay, 50e6)
	checkCap(c, "tokens_total", &l.TokensTotal, 1e9)
}

// checkCap refuses a written zero: one person means "nothing" by it, and
// another "no limit".
func checkCap[T float64 | int64](c *Checker, key string, value *T, fallback T) {
	if _, written := c.config.Lines[c.table+"."+key]; *value == 0 && !written {
		*value = fallback
	} else if inRange := *value > 0 && *value <= 1e15; !inRange { // nor is NaN
		c.Fail(key, "is %v; it must be above 0 and at most 1e15, and `earshot pause` is the way to spend nothing", *value)
	}
}
