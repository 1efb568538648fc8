// Package spend counts what models cost, and holds the caps on it.
//
// A [Meter] stands between each agent and its model. Before a Worker's call it
// reserves the most that the call can cost, so a cap holds however many run at
// once. At a cap the agent is paused, with nothing lost. [Report] reads the
// ledger.
package spend

import (
	"slices"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
)

// An amount is what counts against a cap: dollars, or else tokens for a model
// whose price is not known.
type amount struct {
	cost   float64
	tokens int64
}

func (a amount) plus(b amount) amount { return amount{a.cost + b.cost, a.tokens + b.tokens} }

// cachedShare is how many cached tokens count as one, about as they are priced.
const cachedShare = 10

func amountOf(m *model.Model, u model.Usage) amount {
	if m.Price != nil {
		return amount{cost: m.Price.Cost(u)}
	}
	// What the provider says of the cost comes too late for a reservation, so the tokens count as well.
	return amount{cost: u.USD, tokens: int64(u.Prompt - u.CacheRead + u.CacheRead/cachedShare + u.Output)}
}

const totalScope = "total"

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// charge enters a call in the ledger and in the totals of its scopes.
func charge(tx *store.Tx, a agent.Agent, m *model.Model, u model.Usage) error {
	spent, unpriced := amountOf(m, u), 0
	if _, known := m.Cost(u); !known {
		unpriced = 1
	}
	day := dayOf(time.Now())
	err := tx.Exec(`INSERT INTO spend (day, agent_id, model, private_to, calls, unpriced_calls, prompt_tokens, cache_read_tokens,
			cache_write_tokens, output_tokens, cost) VALUES ($1, $2, $3, $4, 1, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (day, agent_id, model) DO UPDATE SET calls = spend.calls + 1, unpriced_calls = spend.unpriced_calls + $5,
			prompt_tokens = spend.prompt_tokens + $6, cache_read_tokens = spend.cache_read_tokens + $7,
			cache_write_tokens = spend.cache_write_tokens + $8, output_tokens = spend.output_tokens + $9, cost = spend.cost + $10`,
		day, a.ID, m.Name, a.Viewer, unpriced, u.Prompt, u.CacheRead, u.CacheWrite, u.Output, spent.cost)
	if err != nil {
		return err
	}
	scopes := []string{totalScope, day}
	if a.IsWorker() {
		// A Worker's cap covers its parts. Each of those has a total of its own too, for people to see.
		root, err := crew.RootOf(tx, a.ID)
		if err != nil {
			return err
		}
		scopes = slices.Compact(append(scopes, a.ID, root))
	}
	return store.ForEach(scopes, func(scope string) error {
		return tx.Exec(`INSERT INTO spend_totals (scope, cost, tokens) VALUES ($1, $2, $3)
			ON CONFLICT (scope) DO UPDATE SET cost = spend_totals.cost + $2, tokens = spend_totals.tokens + $3`, scope, spent.cost, spent.tokens)
	})
}

// Seclude makes what a room's Workers have spent private to it.
func Seclude(tx *store.Tx, room string) error {
	return tx.Exec(`UPDATE spend SET private_to = $1 WHERE private_to = '' AND agent_id IN `+store.RoomWorkers, room)
}

// A Row is what one agent used of one model on one day.
type Row struct {
	Day    string `json:"day" doc:"A date in UTC."`
	Agent  string `json:"agent" doc:"router, watchdog, search, eval, a Worker's ID, or private for work that is someone else's alone."`
	PartOf string `json:"part_of,omitempty" doc:"For a part, the Worker at the top of its tree, whose cap it counts against."`
	Model  string `json:"model"`
	Calls  int    `json:"calls"`
	model.Usage
	Cost     float64 `json:"cost" doc:"US dollars."`
	Unpriced int     `json:"unpriced_calls" doc:"Calls that cost leaves out, as the model's price is not known."`
}

// Report returns the ledger for today and the days before it, oldest first.
// Private work is counted, but not told apart.
func Report(r store.Reader, days int) ([]Row, error) {
	return store.All(r, store.Fields(func(x *Row) []any {
		return []any{&x.Day, &x.Agent, &x.PartOf, &x.Model, &x.Calls, &x.Unpriced, &x.Prompt, &x.CacheRead, &x.CacheWrite, &x.Output, &x.Cost}
	}), `SELECT day, CASE WHEN private_to = '' THEN agent_id ELSE 'private' END AS agent,
			COALESCE((SELECT root FROM workers w WHERE w.id = agent_id AND w.private_to = ''), ''), model, SUM(calls), SUM(unpriced_calls),
			SUM(prompt_tokens), SUM(cache_read_tokens), SUM(cache_write_tokens), SUM(output_tokens), SUM(cost)
		FROM spend WHERE day > $1 GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 4`, dayOf(time.Now().AddDate(0, 0, -days)))
}

// Plus returns r with another row's figures added.
func (r Row) Plus(other Row) Row {
	r.Calls, r.Unpriced, r.Cost = r.Calls+other.Calls, r.Unpriced+other.Unpriced, r.Cost+other.Cost
	r.Usage = r.Usage.Plus(other.Usage)
	return r
}
