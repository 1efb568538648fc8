package switchboard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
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
		type reading struct {
			value string
			err   error
		}
		var token atomic.Pointer[reading]
		b := &Board{
			Intake:  &intake.Intake{DB: db, Secrets: new(redact.Set)},
			Resolve: func(context.Context, string) (string, error) { return token.Load().value, token.Load().err },
		}
		connections := make(socket, 1)
		configure := func(settings string, now reading) (faults []string) {
			token.Store(&now)
			return b.Configure(t.Context(), []Plan{{
				Name: "chat", Settings: settings, Secrets: []config.Secret{{Section: "chat", Key: "token", Reference: "vault:T"}},
				Open: func() (any, error) { return connections, nil },
			}})
		}
		configure("a", reading{value: "first"})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { b.Run(ctx) })
		defer running.Wait()
		defer stop()

		connection := <-connections
		for _, harmless := range []reading{{value: "first"}, {err: errors.New("the keyring is locked")}} {
			if faults := configure("a", harmless); connection.Err() != nil || len(faults) > 0 {
				t.Fatalf("%+v ended the connection: %q", harmless, faults)
			}
		}
		for _, settings := range []string{"a", "b"} {
			if configure(settings, reading{value: "rotated"}); connection.Err() == nil {
				t.Fatalf("the connection outlasted a change, with the settings %s", settings)
			}
			connection = <-connections
		}
		if faults := configure("b", reading{err: secret.ErrNotSet}); len(faults) != 1 || connection.Err() == nil {
			t.Errorf("with no secret, the faults are %q", faults)
		}
		if b.Configure(ctx, nil); channel.As[channel.Hook](&b.Intake.Channels, "chat") != nil {
			t.Error("a channel that was removed is still there")
		}
	})
}
