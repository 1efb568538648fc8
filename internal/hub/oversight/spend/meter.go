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
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

// A Meter checks and counts every model call.
type Meter struct {
	DB     *store.DB
	Config *config.Live
	// Paused reports whether everything is paused. Only calls that no agent makes ask it.
	Paused func(store.Reader) (bool, error)
}

// Wrap is the [agent.Wrapper] that charges a model's calls to an agent. At a cap, they
// fail with an [agent.Wait]. That is no [agent.Check], as it depends on the request's size.
func (m *Meter) Wrap(_ context.Context, a agent.Agent, inner *model.Model) (*model.Model, error) {
	return metered(inner,
		func(ctx context.Context, worst model.Usage) error { return m.admit(ctx, a, amountOf(inner, worst)) },
		func(ctx context.Context, used model.Usage) error { return m.account(ctx, a, inner, used) }), nil
}

// metered asks admit before each call, with the most that it can use, and tells account what it did use.
func metered(inner *model.Model, admit, account func(context.Context, model.Usage) error) *model.Model {
	return inner.Through(func(ctx context.Context, req model.Request) (model.Answer, error) {
		if req.Tokens == 0 {
			req.Tokens = window.RequestTokens(req)
		}
		worst := model.Usage{Prompt: req.Tokens, Output: inner.MaxOutput}
		if inner.Price != nil && inner.Price.CacheWrite > inner.Price.Input {
			worst.CacheWrite = req.Tokens
		}
		if err := admit(ctx, worst); err != nil {
			return model.Answer{}, err
		}
		answer, err := inner.Complete(ctx, req)
		used := answer.Usage
		if failed, ok := errors.AsType[*model.Error](err); ok {
			used = failed.Usage
		} else if used.Prompt == 0 {
			// The provider gave no count: it was not free.
			used.Prompt, used.Output = req.Tokens, max(used.Output, window.RequestTokens(model.Request{Messages: []model.Message{answer.Message}}))
		}
		// An answer that has been paid for is worth more than its entry in the ledger.
		if err := account(context.WithoutCancel(ctx), used); err != nil {
			slog.Error("could not count a model call", "model", inner.Name, "error", err)
		}
		return answer, err
	})
}

// admit reserves a Worker's call. The Router makes one call at a time out of its
// own reserve, so it is spared that write and answers sooner.
func (m *Meter) admit(ctx context.Context, a agent.Agent, call amount) error {
	if !a.IsWorker() {
		return m.check(m.DB.Read(ctx), a, call)
	}
	return m.DB.Write(ctx, func(tx *store.Tx) error {
		if err := m.check(tx, a, call); err != nil {
			return err
		}
		_, err := a.Reserve(tx, call.cost, call.tokens)
		return err
	})
}

func (m *Meter) check(r store.Reader, a agent.Agent, call amount) error {
	// Reservations are read first, so one that is charged meanwhile counts twice, not never.
	cost, tokens, err := a.ReservedByOthers(r)
	if err != nil {
		return err
	}
	var root string
	var inTree amount
	if a.IsWorker() {
		if root, err = crew.RootOf(r, a.ID); err != nil {
			return err
		}
		if inTree.cost, inTree.tokens, err = a.ReservedAmong(r, crew.InTree, root); err != nil {
			return err
		}
	}
	caps, err := Caps(r, m.Config.Now().Limits, root)
	if err != nil {
		return err
	}
	for _, c := range caps {
		if !c.allows(a, call, amount{}) {
			return pauseAt(c, a, call)
		}
	}
	for _, c := range caps {
		reserved := amount{cost, tokens}
		if c.reason == mailbox.AtWorkerCap {
			reserved = inTree
		}
		if !c.allows(a, call, reserved) {
			return &agent.Wait{For: mailbox.ForReservations, Problem: "close to a cap, so calls are made a few at a time", Routine: true}
		}
	}
	return nil
}

func pauseAt(c Cap, a agent.Agent, call amount) error {
	wait := &agent.Wait{For: c.reason, Problem: c.reached(call), Until: 24 * time.Hour, Urgent: true, Routine: true}
	if c.reason == mailbox.AtDayCap {
		wait.Until = time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour))
	}
	who := "The Router is"
	if a.IsWorker() {
		who = "Work is"
	}
	wait.Begin = func(tx *store.Tx) error {
		return outbox.TellOwner(tx, Reached, fmt.Sprint(who, c.scope, c.CostLimit, c.TokensLimit), "%s %s", who, wait.Problem)
	}
	return wait
}

// Reached is the alert that a cap was reached.
const Reached outbox.AlertKind = "cap_reached"

// account charges a call, and frees its reservation.
func (m *Meter) account(ctx context.Context, a agent.Agent, called *model.Model, used model.Usage) error {
	if !a.IsWorker() && used == (model.Usage{}) {
		return nil
	}
	return m.DB.Write(ctx, func(tx *store.Tx) error {
		if used != (model.Usage{}) {
			if err := charge(tx, a, called, used); err != nil {
				return err
			}
		}
		freed, err := a.Reserve(tx, 0, 0)
		if err != nil || !freed {
			return err
		}
		return mailbox.Hasten(tx, mailbox.ForReservations)
	})
}
