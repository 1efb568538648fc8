package intake

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"time"

	"earshot/internal/hub/access"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// Seen reports whether an event with this source and key is stored.
func (in *Intake) Seen(ctx context.Context, source, key string) (bool, error) {
	earlier, err := store.Occurred(in.DB.Read(ctx), eventKey(source, key))
	return earlier.TriggerID != "", err
}

// Knows reports whether a Thread that is not one person's has this key.
func (in *Intake) Knows(ctx context.Context, threadKey string) (bool, error) {
	id, err := store.FindThread(in.DB.Read(ctx), record.Storable(threadKey))
	return id != "", err
}

// Trusts reports whether configuration lists this handle for the source.
func (in *Intake) Trusts(source, author string) bool {
	_, known := in.People.Find(source, author)
	return known
}

// Name returns the name under [people] of whoever has a handle, and else the handle.
func (in *Intake) Name(source, handle string) string {
	if person, known := in.People.Find(source, handle); known && person.Name != access.Handle(source, handle) {
		return person.Name
	}
	return handle
}

// Load returns a channel's cursor, or "".
func (in *Intake) Load(ctx context.Context, key string) (string, error) {
	return store.Setting(in.DB.Read(ctx), store.CursorPrefix+key)
}

// Save stores a channel's cursor.
func (in *Intake) Save(ctx context.Context, key, value string) error {
	return in.DB.Write(ctx, func(tx *store.Tx) error { return store.SaveSetting(tx, store.CursorPrefix+key, value) })
}

// Redact hides secrets in a text that a channel is about to cut.
func (in *Intake) Redact(text []byte) []byte {
	clean, _ := in.Secrets.Scrubber().Bytes(text)
	return clean
}

// Warn tells the owner, once, of a channel's lasting fault.
func (in *Intake) Warn(ctx context.Context, source string, fault error) {
	err := in.DB.Write(ctx, func(tx *store.Tx) error {
		cause := record.Line(tx.Redact(fault.Error()), 400)
		return outbox.TellOwner(tx, outbox.ChannelDown, source+cause, "The channel %s works only in part: %s", source, cause)
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("could not record a channel's fault", "channel", source, "error", err)
	}
}

func isRoom(privateTo string) bool { return strings.HasPrefix(privateTo, store.RoomPrefix) }

// errShared keeps an event that may be private out of a shared Thread. Its channel delivers it again.
var errShared = errors.New("the event may be private, and its Thread is shared")

// SharedKeys returns the keys of the shared Threads that begin with a prefix.
func (in *Intake) SharedKeys(ctx context.Context, prefix string) ([]string, error) {
	return store.Column[string](in.DB.Read(ctx), `SELECT key FROM threads WHERE private_to = '' AND NOT forgotten AND key LIKE $1`, prefix+"%")
}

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
		sleep.For(ctx, store.Backoff(failures, 5*time.Minute))
	}
}
