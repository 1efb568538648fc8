package list

import (
	"errors"
	"time"

	"earshot/internal/hub/store"
)

// Cost is what models cost in a period. Private work is counted and not told apart, as in GET /cost, which any reader may see.
type Cost struct {
	Dollars  float64 `json:"dollars"`
	Calls    int     `json:"calls"`
	Unpriced int     `json:"unpriced_calls" doc:"Calls that dollars leaves out, as the model's price is not known."`
}

const day = 24 * hour

// cost takes whole days in UTC from the ledger, which knows nothing finer, and the rest of the period from the agents' steps.
func (f filter) cost() (*Cost, error) {
	var total Cost
	add := func(query string, from, to any) error {
		var part Cost
		err := store.Scan(f.r, []any{&part.Dollars, &part.Calls, &part.Unpriced}, query, from, to)
		total = Cost{total.Dollars + part.Dollars, total.Calls + part.Calls, total.Unpriced + part.Unpriced}
		return err
	}
	const (
		ledger = `SELECT COALESCE(SUM(cost), 0), COALESCE(SUM(calls), 0), COALESCE(SUM(unpriced_calls), 0)
			FROM spend WHERE day >= $1 AND day < $2`
		steps = `SELECT COALESCE(SUM(cost), 0), COUNT(*), COUNT(*) - COUNT(cost) FROM steps WHERE created >= $1 AND created < $2`
	)
	since, until := f.period.Millis()
	if now := time.Now().UnixMilli(); until > now {
		until = (now/day + 1) * day
	}
	first, last := (since+day-1)/day*day, until/day*day
	if first >= last {
		return &total, add(steps, since, until)
	}
	date := func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.DateOnly) }
	return &total, errors.Join(add(steps, since, first), add(ledger, date(first), date(last)), add(steps, last, until))
}
