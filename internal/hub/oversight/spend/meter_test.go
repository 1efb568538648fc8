package spend

import (
	"context"
	"errors"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

type fixture struct {
	*testing.T
	*Meter
}

func onBoth(t *testing.T, limits config.Limits, test func(fixture)) {
	cfg := config.NewLive(&config.Config{Limits: limits})
	storetest.Both(t, func(t *testing.T, db *store.DB) { test(fixture{t, &Meter{DB: db, Config: cfg}}) })
}

// running returns an agent that a hub holds.
func (f fixture) running(role string) agent.Agent {
	a := agent.Agent{ID: record.WorkerPrefix.New(), Role: role}
	storetest.Write(f, f.DB, func(tx *store.Tx) error {
		return errors.Join(mailbox.Open(tx, a.ID, role, ""), tx.Exec(`UPDATE agents SET mid_turn = TRUE, lease_until = now_ms() + 600000`))
	})
	return a
}

// call makes one that costs a dollar, runs during within it, and returns what it has to wait for.
func (f fixture) call(a agent.Agent, during ...func()) mailbox.Reason {
	const tokens = 1000
	priced := model.Model{Name: "test/model", Price: &model.Price{Input: 1e6 / tokens}}
	metered, _ := f.Wrap(f.Context(), a, priced.Through(func(context.Context, model.Request) (model.Answer, error) {
		for _, do := range during {
			do()
		}
		return model.Answer{Usage: model.Usage{Prompt: tokens}}, nil
	}))
	_, err := metered.Complete(f.Context(), model.Request{Tokens: tokens})
	if wait, ok := errors.AsType[*agent.Wait](err); ok {
		storetest.Write(f, f.DB, func(tx *store.Tx) error { return a.LetGo(tx, mailbox.Retry{Reason: wait.For, In: wait.Until}) })
		return wait.For
	} else if err != nil {
		f.Fatal(err)
	}
	return ""
}

// callsUntil returns how many calls an agent can make before it is held for a reason.
func (f fixture) callsUntil(a agent.Agent, want mailbox.Reason) (calls int) {
	for ; calls < 100; calls++ {
		if got := f.call(a); got == want {
			break
		} else if got != "" {
			f.Fatalf("it waits for %q, not %q", got, want)
		}
	}
	return calls
}

func TestAWorkersOwnCapHoldsNoOther(t *testing.T) {
	onBoth(t, config.Limits{CostPerWorker: 2.5, CostPerDay: 100, CostTotal: 100}, func(f fixture) {
		first, second := f.running(mailbox.WorkerRole), f.running(mailbox.WorkerRole)
		if a, b := f.callsUntil(first, mailbox.AtWorkerCap), f.callsUntil(second, mailbox.AtWorkerCap); a != 2 || b != 2 {
			f.Errorf("they made %d and %d calls", a, b)
		}
		storetest.Write(f, f.DB, func(tx *store.Tx) error { return errors.Join(ExtendAll(tx), Extend(tx, first.ID)) })
		if a, b := f.callsUntil(first, mailbox.AtWorkerCap), f.callsUntil(second, mailbox.AtWorkerCap); a != 3 || b != 0 {
			f.Errorf("with as much again for the first, they made %d and %d more", a, b)
		}
	})
}

func TestWorkersLeaveTheRouterAShareOfTheDay(t *testing.T) {
	onBoth(t, config.Limits{CostPerWorker: 100, CostPerDay: 10.5, CostTotal: 15.5}, func(f fixture) {
		worker, router := f.running(mailbox.WorkerRole), f.running(mailbox.RouterRole)
		if a, b := f.callsUntil(worker, mailbox.AtDayCap), f.callsUntil(router, mailbox.AtDayCap); a != 9 || b != 1 {
			f.Errorf("the Worker made %d calls, and the Router %d", a, b)
		}
		// Only the cap that holds an agent up is extended.
		storetest.Write(f, f.DB, ExtendAll)
		if more := f.callsUntil(router, mailbox.AtTotalCap); more != 5 {
			f.Errorf("the total cap allowed %d more", more)
		}
		if rows, err := Report(f.DB.Read(f.Context()), 2); err != nil || rows[0].Plus(rows[1]).Cost != 15 {
			f.Errorf("the ledger has %+v (%v)", rows, err)
		}
	})
}

func TestACallUnderWayCountsAgainstTheCap(t *testing.T) {
	onBoth(t, config.Limits{CostPerWorker: 100, CostPerDay: 2, CostTotal: 100}, func(f fixture) {
		first, second := f.running(mailbox.WorkerRole), f.running(mailbox.WorkerRole)
		var meanwhile mailbox.Reason
		f.call(first, func() { meanwhile = f.call(second) })
		if after := f.call(second); meanwhile != mailbox.ForReservations || after != mailbox.AtDayCap {
			f.Errorf("the second waited for %q, and then for %q", meanwhile, after)
		}
	})
}

func TestAModelWithNoPriceIsCountedInTokens(t *testing.T) {
	if got := amountOf(&model.Model{}, model.Usage{Prompt: 1100, CacheRead: 1000, Output: 50}); got != (amount{tokens: 250}) {
		t.Errorf("%+v", got)
	}
}
