package workspace

import (
	"context"
	"errors"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A cloner is a runner that makes clones with a setup command, unless it has a fault.
type cloner struct {
	link.Runner
	fault error
}

func (c *cloner) Prepare(context.Context, link.PrepareRequest) (link.Checkout, error) {
	return link.Checkout{Workspace: "app", Setup: "make deps"}, c.fault
}

func (c *cloner) Sync(context.Context, link.SyncRequest) (link.Synced, error) {
	return link.Synced{Restores: 1, Checkout: link.Checkout{Workspace: "app", Setup: "make deps"}}, c.fault
}

func (*cloner) HasReadOutside(context.Context, string) (bool, error) { return false, nil }

func TestAFirstCloneAndARestoredOneMeetARunnersFaultsAlike(t *testing.T) {
	db, runner := storetest.Open(t), &cloner{}
	storetest.Exec(t, db, `INSERT INTO runners (name, connected, seen, info) VALUES ('box', TRUE, 0, '{"name": "box", "workspaces": [{"name": "app"}]}')`)
	keeper := &Keeper{DB: db, Config: config.NewLive(&config.Config{}), Find: func(string) (link.Runner, error) { return runner, nil }}
	origin := storetest.Append(t, db, record.Trigger{Kind: record.KindMessage})
	w := storetest.Must(t, db, func(tx *store.Tx) (record.Worker, error) {
		w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: "Work."})
		return w, err
	})
	for _, clone := range []string{"first", "restored"} {
		storetest.Exec(t, db, `UPDATE agents SET lease_until = now_ms() + 600000`)
		a := agent.Agent{ID: w.ID, Role: mailbox.WorkerRole}
		runner.fault = errors.New("the commit is gone")
		if err := keeper.Ready(t.Context(), a); !errors.As(err, new(*agent.Doomed)) {
			t.Errorf("a lasting fault of the %s clone gives %v", clone, err)
		}
		for _, c := range []struct {
			fault error
			want  mailbox.Reason
		}{{link.ErrAway, mailbox.ForRunner}, {link.ErrFull, mailbox.ForDisk}, {nil, mailbox.ForSetup}} {
			runner.fault = c.fault
			err := keeper.Ready(t.Context(), a)
			if wait, ok := errors.AsType[*agent.Wait](err); !ok || wait.For != c.want {
				t.Errorf("for the %s clone, %v gives %v", clone, c.fault, err)
			}
		}
		storetest.Exec(t, db, `UPDATE jobs SET status = 'done', ended = now_ms()`)
		if err := keeper.Ready(t.Context(), a); err != nil {
			t.Errorf("once the %s clone is set up: %v", clone, err)
		}
		storetest.Write(t, db, crew.RecheckAllClones)
	}
}
