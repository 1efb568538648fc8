package spend

import (
	"errors"
	"fmt"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// routerReserve is the share of the daily and total caps that Workers leave
// alone, so that the Router can still answer when they have paused.
const routerReserve = 0.1

// A Cap is one limit, and what has been spent against it.
type Cap struct {
	Name        string  `json:"name" doc:"day, total or worker."`
	Cost        float64 `json:"cost"`
	CostLimit   float64 `json:"cost_limit"`
	Tokens      int64   `json:"tokens" doc:"Of models with no known price."`
	TokensLimit int64   `json:"tokens_limit"`

	// reason is what an agent waits for at it, and scope its key in spend_totals.
	reason mailbox.Reason
	scope  string
}

// Caps returns today's cap and the total one and, given a Worker's ID, its own.
func Caps(r store.Reader, limits config.Limits, workerID string) ([]Cap, error) {
	caps := []Cap{
		{Name: "total", reason: mailbox.AtTotalCap, scope: totalScope, CostLimit: limits.CostTotal, TokensLimit: limits.TokensTotal},
		{Name: "day", reason: mailbox.AtDayCap, scope: dayOf(time.Now()), CostLimit: limits.CostPerDay, TokensLimit: limits.TokensPerDay},
	}
	if workerID != "" {
		caps = append(caps, Cap{
			Name: "worker", reason: mailbox.AtWorkerCap, scope: workerID, CostLimit: limits.CostPerWorker, TokensLimit: limits.TokensPerWorker,
		})
	}
	return caps, store.Each(r, func(row store.Row) error {
		var spent Cap
		var extensions int64
		err := row.Scan(&spent.scope, &spent.Cost, &spent.Tokens, &extensions)
		for i, c := range caps {
			if times := 1 + extensions; c.scope == spent.scope {
				caps[i].Cost, caps[i].CostLimit = spent.Cost, c.CostLimit*float64(times)
				caps[i].Tokens, caps[i].TokensLimit = spent.Tokens, c.TokensLimit*times
			}
		}
		return err
	}, `SELECT scope, cost, tokens, extensions FROM spend_totals WHERE scope IN ($1, $2, $3)`, caps[0].scope, caps[1].scope, workerID)
}

// allows reports whether a call can be paid for on top of what is committed.
// A priced call is not stopped by the cap on tokens, and one with no price only by dollars that are already spent.
func (c Cap) allows(a agent.Agent, call, committed amount) bool {
	share := 1.0
	if a.IsWorker() && c.reason != mailbox.AtWorkerCap {
		share -= routerReserve
	}
	need := call.plus(committed)
	return (call.cost == 0 || c.Cost+need.cost <= c.CostLimit*share) &&
		(call.tokens == 0 || float64(c.Tokens+need.tokens) <= float64(c.TokensLimit)*share && !c.overspent())
}

func (c Cap) overspent() bool { return c.Cost > c.CostLimit }

// reached tells the owner what happened and how to go on.
func (c Cap) reached(call amount) string {
	name, key, resume, more := "the total cap", "total", "earshot resume", ""
	switch c.reason {
	case mailbox.AtDayCap:
		name, key, more = "today's cap", "per_day", " It goes on by itself at midnight UTC."
	case mailbox.AtWorkerCap:
		name, key, resume = "the cap of "+c.scope, "per_worker", "earshot resume "+c.scope
	}
	figures := fmt.Sprintf("$%.2f of $%.2f is spent, and the next call could cost $%.2f", c.Cost, c.CostLimit, call.cost)
	unit := "cost_"
	if c.overspent() && call.cost == 0 {
		figures = fmt.Sprintf("$%.2f of $%.2f is spent", c.Cost, c.CostLimit)
	} else if call.tokens > 0 {
		figures = fmt.Sprintf("%d of %d tokens are used, and the next call could take %d", c.Tokens, c.TokensLimit, call.tokens)
		unit = "tokens_"
	}
	return fmt.Sprintf("paused at %s: %s. Nothing is lost. `%s` allows as much again; or raise %s under [limits].%s",
		name, figures, resume, unit+key, more)
}

// HoldsAll reports whether the daily or the total cap holds an agent up.
func HoldsAll(r store.Reader) (bool, error) {
	if held, err := mailbox.AnyWaits(r, mailbox.AtDayCap); held || err != nil {
		return held, err
	}
	return mailbox.AnyWaits(r, mailbox.AtTotalCap)
}

// ExtendAll allows as much again under each of those two that does, and lets the agents go on.
func ExtendAll(tx *store.Tx) error {
	caps, err := Caps(tx, config.Limits{}, "")
	if err != nil {
		return err
	}
	return store.ForEach(caps, func(c Cap) error {
		if held, err := mailbox.AnyWaits(tx, c.reason); err != nil || !held {
			return err
		}
		return errors.Join(Extend(tx, c.scope), mailbox.ResumeAll(tx, c.reason))
	})
}

// Extend allows as much again under the cap with this scope, such as a Worker's ID.
func Extend(tx *store.Tx, scope string) error {
	return tx.Exec(`INSERT INTO spend_totals (scope, extensions) VALUES ($1, 1)
		ON CONFLICT (scope) DO UPDATE SET extensions = spend_totals.extensions + 1`, scope)
}
