package spend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

// AtCap starts what an agent waits for at a cap; the cap's scope follows.
const AtCap = mailbox.Paused + "cap:"

// crowded is what a Worker waits for while others' reservations fill a cap.
const crowded = "reservations"

// A Meter checks and counts every model call.
type Meter struct {
	DB     *store.DB
	Limits config.Limits
}

type payer struct{ agent.Agent }

func (p payer) worker() bool { return p.Role == mailbox.WorkerRole }

// Wrap has a role's calls metered.
func (m *Meter) Wrap(role agent.Role) agent.Role {
	return agent.Rebrief(role, func(ctx context.Context, a agent.Agent) (agent.Brief, error) {
		brief, err := role.Brief(ctx, a)
		if err == nil {
			brief.Model = m.Metered(a, brief.Model)
		}
		return brief, err
	})
}

// Metered returns the model with its calls charged to an agent. At a cap, they
// fail with an [agent.Wait].
func (m *Meter) Metered(a agent.Agent, inner *model.Model) *model.Model {
	return inner.Through(func(ctx context.Context, req model.Request) (model.Answer, error) {
		prompt := req.Tokens
		if prompt == 0 {
			prompt = window.RequestTokens(req)
		}
		worst := model.Usage{Prompt: prompt, Output: inner.MaxOutput}
		if inner.Price != nil && inner.Price.CacheWrite > inner.Price.Input {
			worst.CacheWrite = prompt
		}
		if err := m.admit(ctx, payer{a}, amountOf(inner, worst)); err != nil {
			return model.Answer{}, err
		}
		answer, err := inner.Complete(ctx, req)
		used := answer.Usage
		if failed, ok := errors.AsType[*model.Error](err); ok {
			used = failed.Usage
		} else if used.Prompt == 0 {
			// The provider gave no count, or the call was cut off: it was not free.
			used = model.Usage{Prompt: prompt, Output: window.RequestTokens(model.Request{Messages: []model.Message{answer.Message}})}
		}
		// An answer that has been paid for is worth more than its entry in the ledger.
		if err := m.settle(context.WithoutCancel(ctx), payer{a}, inner, used); err != nil {
			slog.Error("could not count a model call", "agent", a.ID, "error", err)
		}
		return answer, err
	})
}

// admit reserves a Worker's call. The Router makes one call at a time out of its
// own reserve, so it is spared that write and answers sooner.
func (m *Meter) admit(ctx context.Context, p payer, call amount) error {
	if !p.worker() {
		return m.check(m.DB.Read(ctx), p, call)
	}
	return m.DB.Write(ctx, func(tx *store.Tx) error {
		if err := m.check(tx, p, call); err != nil {
			return err
		}
		return tx.Exec(`UPDATE agents SET reserved_cost = $2, reserved_tokens = $3 WHERE id = $1`, p.ID, call.cost, call.tokens)
	})
}

func (m *Meter) check(r store.Reader, p payer, call amount) error {
	// Reservations are read first, so one that is settled meanwhile counts twice, not never.
	var others amount
	err := store.Each(r, func(row store.Row) error { return row.Scan(&others.cost, &others.tokens) },
		`SELECT COALESCE(SUM(reserved_cost), 0), COALESCE(SUM(reserved_tokens), 0) FROM agents
		WHERE lease_until > 0 AND lease_until > now_ms() AND id <> $1`, p.ID)
	if err != nil {
		return err
	}
	workerID := ""
	if p.worker() {
		workerID = p.ID
	}
	caps, err := Caps(r, m.Limits, workerID)
	if err != nil {
		return err
	}
	for _, c := range caps {
		if !c.allows(p, call, amount{}) {
			return pauseAt(c, p, call)
		}
	}
	for _, c := range caps {
		if c.Name != "worker" && !c.allows(p, call, others) {
			return &agent.Wait{For: crowded, Problem: "close to a cap, so calls are made a few at a time", Routine: true}
		}
	}
	return nil
}

func pauseAt(c Cap, p payer, call amount) error {
	wait := &agent.Wait{For: AtCap + c.scope, Problem: c.reached(call), Until: 24 * time.Hour, Urgent: true, Routine: true}
	if c.Name == "day" {
		wait.Until = time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour))
	}
	who := "The Router is"
	if p.worker() {
		who = "Work is"
	}
	wait.Begin = func(tx *store.Tx) error {
		return outbox.TellOwner(tx, Reached, fmt.Sprint(who, c.scope, c.CostLimit, c.TokensLimit), "%s %s", who, wait.Problem)
	}
	return wait
}

// Reached is the alert that a cap was reached.
const Reached outbox.AlertKind = "cap_reached"

func (m *Meter) settle(ctx context.Context, p payer, called *model.Model, used model.Usage) error {
	if !p.worker() && used == (model.Usage{}) {
		return nil
	}
	return m.DB.Write(ctx, func(tx *store.Tx) error {
		if used != (model.Usage{}) {
			if err := charge(tx, p, called, used); err != nil {
				return err
			}
		}
		freed, err := tx.Changed(`UPDATE agents SET reserved_cost = 0, reserved_tokens = 0
			WHERE id = $1 AND (reserved_cost > 0 OR reserved_tokens > 0)`, p.ID)
		if err != nil || !freed {
			return err
		}
		return mailbox.Release(tx, crowded)
	})
}
