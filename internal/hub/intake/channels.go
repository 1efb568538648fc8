package intake

import (
	"context"
	"log/slog"

	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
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

// Load returns a channel's cursor, or "".
func (in *Intake) Load(ctx context.Context, key string) (string, error) {
	return store.Setting(in.DB.Read(ctx), "channel:"+key)
}

// Save stores a channel's cursor.
func (in *Intake) Save(ctx context.Context, key, value string) error {
	return in.DB.Write(ctx, func(tx *store.Tx) error { return store.SaveSetting(tx, "channel:"+key, value) })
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
		return outbox.TellOwner(tx, outbox.ChannelDown, source+cause, "Some events from %s are not heard: %s", source, cause)
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("could not record a channel's fault", "channel", source, "error", err)
	}
}
