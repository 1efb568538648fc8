package intake

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// steady is how long a listener must last to count as working.
	steady = 45 * time.Second
	// The owner is told after this many failures in a row. A network gets about a
	// minute, since a laptop that wakes has none at first.
	maxRefusals, maxOutages = 2, 7
)

// Listen runs a channel's listener until ctx ends, again and again if it fails.
// The owner is alerted while it keeps failing.
func (in *Intake) Listen(ctx context.Context, name string, listener channel.Listener) {
	note := func(change func(*store.Tx) error) {
		if err := in.DB.Write(ctx, change); err != nil && ctx.Err() == nil {
			slog.Error("could not record a channel's state", "channel", name, "error", err)
		}
	}
	for failures := 1; ; failures++ {
		recovery := time.AfterFunc(steady, func() {
			note(func(tx *store.Tx) error { return outbox.Resolve(tx, outbox.ChannelDown, "listen "+name) })
		})
		err := listener.Listen(ctx)
		if !recovery.Stop() {
			failures = 1
		}
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			err = errors.New("the connection ended")
		}
		slog.Warn("a channel stopped listening; trying again", "channel", name, "error", err)
		if _, outage := errors.AsType[net.Error](err); failures >= maxOutages || !outage && failures >= maxRefusals {
			note(func(tx *store.Tx) error {
				return outbox.TellOwner(tx, outbox.ChannelDown, "listen "+name,
					"Earshot cannot listen to %s, and keeps trying: %s", name, record.Line(tx.Redact(err.Error()), 400))
			})
		}
		store.Sleep(ctx, store.Backoff(failures, 5*time.Minute))
	}
}
