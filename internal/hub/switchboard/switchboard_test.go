package switchboard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

// A socket sends the context of each connection that it makes.
type socket chan context.Context

func (s socket) Listen(ctx context.Context) error {
	s <- ctx
	<-ctx.Done()
	return nil
}

func TestAConnectionEndsOnlyWhenItsChannelChanges(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		type answer struct {
			value string
			err   error
		}
		var token atomic.Pointer[answer]
		b := &Board{
			Intake:  &intake.Intake{DB: db, Secrets: new(redact.Set)},
			Resolve: func(context.Context, string) (string, error) { return token.Load().value, token.Load().err },
		}
		connections := make(socket, 1)
		configure := func(settings string, now answer) (faults []string) {
			token.Store(&now)
			return b.Configure(t.Context(), []Plan{{
				Name: "chat", Settings: settings, Secrets: []config.Secret{{Section: "chat", Key: "token", Reference: "vault:T"}},
				Open: func() (any, error) { return connections, nil },
			}})
		}
		configure("a", answer{value: "first"})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { b.Run(ctx) })
		defer running.Wait()
		defer stop()

		connection := <-connections
		for _, harmless := range []answer{{value: "first"}, {err: errors.New("the keyring is locked")}} {
			if faults := configure("a", harmless); connection.Err() != nil || len(faults) > 0 {
				t.Fatalf("%+v ended the connection: %q", harmless, faults)
			}
		}
		for _, settings := range []string{"a", "b"} {
			if configure(settings, answer{value: "rotated"}); connection.Err() == nil {
				t.Fatalf("the connection outlasted a change, with the settings %s", settings)
			}
			connection = <-connections
		}
		if faults := configure("b", answer{err: secret.ErrNotSet}); len(faults) != 1 || connection.Err() == nil {
			t.Errorf("with no secret, the faults are %q", faults)
		}
		if b.Configure(ctx, nil); channel.As[channel.Hook](&b.Intake.Channels, "chat") != nil {
			t.Error("a channel that was removed is still there")
		}
	})
}

func TestHubsThatLackDifferentSecretsLeaveEachOthersAlerts(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		var plans []Plan
		for _, name := range []string{"chat", "pager"} {
			plans = append(plans, Plan{
				Name: name, Settings: "on", Secrets: []config.Secret{{Section: name, Key: "token", Reference: "vault:" + name}},
				Open: func() (any, error) { return name, nil },
			})
		}
		missing := []string{"vault:chat", "vault:pager"}
		var hubs []*Board
		for i := range missing {
			hubs = append(hubs, &Board{
				Intake: &intake.Intake{DB: db, Secrets: new(redact.Set)},
				Resolve: func(_ context.Context, reference string) (string, error) {
					if reference == missing[i] {
						return "", secret.ErrNotSet
					}
					return "there", nil
				},
			})
			hubs[i].Configure(t.Context(), plans)
		}
		round := func() (ids []string) {
			for _, b := range hubs {
				b.tend(t.Context(), nil)
			}
			alerts, _ := outbox.Alerts(db.Read(t.Context()), 10)
			for _, alert := range alerts {
				ids = append(ids, alert.ID)
			}
			return slices.Sorted(slices.Values(ids))
		}
		if first, second := round(), round(); len(first) != 2 || !slices.Equal(first, second) {
			t.Errorf("the alerts are %q, and then %q", first, second)
		}
		if missing[0] = ""; len(round()) != 1 {
			t.Errorf("with one secret found, the alerts are %q", round())
		}
	})
}
