package metrics

import (
	"io"
	"maps"
	"math"
	"time"

	"earshot/internal/hub/store"
)

// commitLag is longer than any write takes to commit, so no step that is older
// can still turn up.
const commitLag = 10 * time.Minute

type usageKey struct{ role, model string }

type usage struct{ steps, batch, seconds, prompt, cacheRead, cacheWrite, output, cost float64 }

// writeSteps reads only the recent steps, and remembers the sums of the rest.
func (m *Metrics) writeSteps(w io.Writer, r store.Reader) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	until, err := store.Value[int64](r, `SELECT now_ms() - $1`, commitLag.Milliseconds())
	if err != nil {
		return err
	}
	until = max(until, m.summedUntil)
	summed, err := addSteps(r, m.summed, m.summedUntil, until)
	if err != nil {
		return err
	}
	m.summed, m.summedUntil = summed, until
	all, err := addSteps(r, summed, until, math.MaxInt64)
	if err != nil {
		return err
	}
	steps, batch, seconds, tokens, share, cost := series{}, series{}, series{}, series{}, series{}, series{}
	for key, u := range all {
		by := labels("role", key.role, "model", key.model)
		steps[by], batch[by], seconds[by], cost[by], share[by] = u.steps, u.batch, u.seconds, u.cost, u.cacheRead/max(u.prompt, 1)
		for kind, count := range map[string]float64{"prompt": u.prompt, "cache_read": u.cacheRead, "cache_write": u.cacheWrite, "output": u.output} {
			tokens[labels("role", key.role, "model", key.model, "kind", kind)] = count
		}
	}
	write(w, "steps_total", "Model calls that were answered.", steps)
	write(w, "batch_triggers_total", "Triggers taken into steps. Over steps_total, it is the batch size.", batch)
	write(w, "model_seconds_total", "Time spent waiting for models.", seconds)
	write(w, "tokens_total", "Tokens by kind. The prompt includes what was read from or written to the cache.", tokens)
	write(w, "cache_share", "The share of all prompt tokens that were read from the cache.", share)
	write(w, "cost_dollars_total", "What the models with a known price have cost.", cost)
	return nil
}

// addSteps returns the sums with those of a span of time added.
func addSteps(r store.Reader, sums map[usageKey]usage, from, until int64) (map[usageKey]usage, error) {
	all := map[usageKey]usage{}
	maps.Copy(all, sums)
	return all, store.Each(r, func(row store.Row) error {
		var key usageKey
		var u usage
		err := row.Scan(&key.role, &key.model, &u.steps, &u.batch, &u.seconds, &u.prompt, &u.cacheRead, &u.cacheWrite, &u.output, &u.cost)
		old := all[key]
		all[key] = usage{
			old.steps + u.steps, old.batch + u.batch, old.seconds + u.seconds, old.prompt + u.prompt,
			old.cacheRead + u.cacheRead, old.cacheWrite + u.cacheWrite, old.output + u.output, old.cost + u.cost,
		}
		return err
	}, `SELECT a.role, s.model, COUNT(*), SUM(s.batch), SUM(s.latency_ms) / 1000.0, SUM(s.prompt_tokens),
			SUM(s.cache_read_tokens), SUM(s.cache_write_tokens), SUM(s.output_tokens), COALESCE(SUM(s.cost), 0)
		FROM steps s JOIN agents a ON a.id = s.agent_id WHERE s.created >= $1 AND s.created < $2 GROUP BY a.role, s.model`, from, until)
}
