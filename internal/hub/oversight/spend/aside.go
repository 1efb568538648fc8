package spend

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// The names in the ledger for calls that no agent makes.
const (
	searchName = "search"
	evalName   = "eval"
)

// A Share is how much of a cap search may use in one day before it stops embedding for some purpose.
type Share float64

// The shares. Each includes those before it, so old records never hold up new ones, nor those a query.
const (
	ForOldRecords Share = 0.1
	ForNewRecords Share = 0.2
	ForQueries    Share = 1
)

// admitAside refuses a call that no agent makes while everything is paused, while an agent waits at the daily or the total
// cap, or if the call would take what Workers have reserved or leave to the Router. It returns those caps.
func (m *Meter) admitAside(r store.Reader, call amount) ([]Cap, error) {
	if paused, err := m.Paused(r); err != nil {
		return nil, err
	} else if paused {
		return nil, record.Conflict("Earshot is paused; `earshot resume` goes on")
	}
	if held, err := HoldsAll(r); err != nil {
		return nil, err
	} else if held {
		return nil, record.Conflict("work is paused at a cap; `earshot resume` allows as much again")
	}
	cost, tokens, err := agent.Agent{}.ReservedByOthers(r)
	if err != nil {
		return nil, err
	}
	caps, err := Caps(r, m.Config.Now().Limits, "")
	if err != nil {
		return nil, err
	}
	for _, c := range caps {
		if !c.allows(agent.Agent{Role: mailbox.WorkerRole}, call, amount{cost, tokens}) {
			return nil, c.tooClose(call.cost > 0 || c.overspent())
		}
	}
	return caps, nil
}

// tooClose refuses a call that the cap has no room for.
func (c Cap) tooClose(priced bool) error {
	unit := "tokens_"
	if priced {
		unit = "cost_"
	}
	if c.reason == mailbox.AtDayCap {
		return record.Conflict("too little is left under today's cap; wait for midnight UTC, or raise %sper_day under [limits]", unit)
	}
	return record.Conflict("too little is left under the total cap; raise %stotal under [limits]", unit)
}

// Allows refuses, with the reason, unless so many tokens may be embedded now.
func (m *Meter) Allows(r store.Reader, e *model.Embedding, share Share, tokens int) error {
	need := amountOf(&model.Model{Price: e.Price}, model.Usage{Prompt: tokens})
	caps, err := m.admitAside(r, need)
	if err != nil {
		return err
	}
	var today amount
	err = store.Scan(r, []any{&today.cost, &today.tokens}, `SELECT COALESCE(SUM(cost), 0),
		COALESCE(SUM(CASE WHEN unpriced_calls > 0 THEN prompt_tokens ELSE 0 END), 0) FROM spend WHERE day = $1 AND agent_id = $2`,
		dayOf(time.Now()), searchName)
	if err != nil {
		return err
	}
	for _, c := range caps {
		own := Cap{CostLimit: c.CostLimit * float64(share), TokensLimit: int64(float64(c.TokensLimit) * float64(share))}
		if !own.allows(agent.Agent{}, need, today) {
			return record.Conflict("embedding has used its share of the caps for today; it goes on at midnight UTC, " +
				"or once they are raised under [limits]")
		}
	}
	return nil
}

// Embed makes a call of about so many tokens if [Meter.Allows] it, and enters it in the ledger.
func (m *Meter) Embed(ctx context.Context, e *model.Embedding, share Share, texts []string, tokens int) ([][]float32, error) {
	if err := m.Allows(m.DB.Read(ctx), e, share, tokens); err != nil {
		return nil, err
	}
	vectors, used, err := e.Embed(ctx, texts)
	if _, failed := errors.AsType[*model.Error](err); !failed && used.Prompt <= 0 {
		// The provider gave no count, or the call was cut off: it was not free.
		used.Prompt = tokens
	}
	if used.Prompt > 0 {
		err := m.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			return charge(tx, agent.Agent{ID: searchName}, &model.Model{Name: e.Name, Price: e.Price}, used)
		})
		if err != nil {
			slog.Error("could not count a model call", "agent", searchName, "error", err)
		}
	}
	return vectors, err
}

// An EvalCall is a model call of `earshot eval`, which runs in a process of its own.
type EvalCall struct {
	Model string      `json:"model" minLength:"1" maxLength:"300"`
	Usage model.Usage `json:"usage"`
	// Price is nil when it is not known.
	Price *model.Price `json:"price,omitempty" doc:"US dollars per million tokens."`
	Made  bool         `json:"made" doc:"If false, usage is the most that it can take, and nothing is entered."`
}

// Eval enters a call that was made in the ledger. One that is yet to be made is refused if a pause or a cap stands in its way.
func (m *Meter) Eval(tx *store.Tx, call EvalCall) error {
	called, u := &model.Model{Name: record.Line(call.Model, 300), Price: call.Price}, call.Usage
	need := amountOf(called, u)
	if min(u.Prompt, u.CacheRead, u.CacheWrite, u.Output) < 0 || need.tokens < 0 || need.cost < 0 || math.IsInf(need.cost, 0) {
		return record.Invalid("a call's tokens and price are numbers from 0 up")
	}
	if call.Made {
		return charge(tx, agent.Agent{ID: evalName}, called, u)
	}
	_, err := m.admitAside(tx, need)
	return err
}

// ForEval returns a model that shows each call to ledger, before and after it is made, as [Meter.Eval] takes it.
func ForEval(inner *model.Model, ledger func(context.Context, EvalCall) error) *model.Model {
	return metered(inner, func(ctx context.Context, worst model.Usage) error {
		if err := ledger(ctx, EvalCall{Model: inner.Name, Usage: worst, Price: inner.Price}); err != nil {
			return &agent.Wait{For: mailbox.AtPause, Problem: err.Error(), Until: time.Hour, Routine: true}
		}
		return nil
	}, func(ctx context.Context, used model.Usage) error {
		if used == (model.Usage{}) {
			return nil
		}
		return ledger(ctx, EvalCall{inner.Name, used, inner.Price, true})
	})
}
