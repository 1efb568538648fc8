package storage

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
)

// Join makes the hubs of one database interchangeable, with nothing
// to copy between them by hand.
func Join(ctx context.Context, db *store.DB, data datadir.Dir, ownerToken string, callbacks config.Callbacks) error {
	if !db.Shared() {
		return os.RemoveAll(data.Path(datadir.UsesPostgres))
	}
	return errors.Join(data.Write(datadir.UsesPostgres, ""),
		shareOwnerToken(ctx, db, data, ownerToken), shareCallbackSecret(ctx, db, data, callbacks))
}

// shareOwnerToken has every hub accept the token that this one made for itself.
// One from EARSHOT_TOKEN is not stored, so that changing the variable ends it.
func shareOwnerToken(ctx context.Context, db *store.DB, data datadir.Dir, token string) error {
	made, err := data.Read(datadir.Token)
	if err != nil {
		return err
	}
	if made != token {
		made = ""
	}
	host, _ := os.Hostname()
	return db.Write(ctx, func(tx *store.Tx) error {
		return access.ShareOwner(tx, "hub-"+store.Fingerprint(host, string(data))[:8], made)
	})
}

// shareCallbackSecret has every hub sign with the first one's secret, unless
// the configuration names another.
func shareCallbackSecret(ctx context.Context, db *store.DB, data datadir.Dir, callbacks config.Callbacks) error {
	if callbacks.Secret != "" {
		return nil
	}
	earlier, err := data.Read(datadir.CallbackSecret)
	if err != nil {
		return err
	}
	own, err := data.SigningSecret()
	if err != nil {
		return err
	}
	shared, err := store.Write(ctx, db, func(tx *store.Tx) (string, error) {
		if first, err := store.Setting(tx, datadir.CallbackSecret); first != "" || err != nil {
			return first, err
		}
		return own, store.SaveSetting(tx, datadir.CallbackSecret, own)
	})
	if err != nil {
		return err
	}
	if earlier != "" && earlier != shared {
		slog.Warn("callbacks are now signed with the secret of the database's first hub", "file", data.Path(datadir.CallbackSecret))
	}
	return data.Write(datadir.CallbackSecret, shared)
}
