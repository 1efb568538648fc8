package app

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"earshot/internal/datadir"
	"earshot/internal/hub/access"
	"earshot/internal/hub/ops/metrics"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
)

func (h *Hub) wireCluster(ctx context.Context) error {
	h.runners.OwnIdentity = func() (string, error) { return runnerIdentity(h.Data) }
	waitForLinks := h.api.AddRunners()
	h.closers = append(h.closers, func() error {
		waitForLinks()
		return nil
	})
	h.api.AddOperations(h.front.draining.Load, &metrics.Metrics{DB: h.db, Runners: h.runners})
	if h.db.Shared() {
		h.background(func(ctx context.Context) { runners.Sweep(ctx, h.db) })
	}
	h.runners.Traces = &runners.Traces{DB: h.db, Secrets: h.Secrets}
	h.background(h.runners.Traces.Follow)
	return errors.Join(h.runners.Traces.Load(ctx), runners.Reset(ctx, h.db))
}

// joinOtherHubs makes the hubs of one database interchangeable, with nothing
// to copy between them by hand.
func (h *Hub) joinOtherHubs(ctx context.Context) error {
	if !h.db.Shared() {
		return os.RemoveAll(h.Data.Path(sharedMark))
	}
	return errors.Join(h.Data.Write(sharedMark, ""), h.shareOwnerToken(ctx), h.shareCallbackSecret(ctx))
}

// shareOwnerToken has every hub accept the token that this one made for itself.
// One from EARSHOT_TOKEN is not stored, so that changing the variable ends it.
func (h *Hub) shareOwnerToken(ctx context.Context) error {
	made, err := h.Data.Read(datadir.Token)
	if err != nil {
		return err
	}
	if made != h.Token {
		made = ""
	}
	host, _ := os.Hostname()
	return h.db.Write(ctx, func(tx *store.Tx) error {
		return access.ShareOwner(tx, "hub-"+store.Fingerprint(host, string(h.Data))[:8], made)
	})
}

// shareCallbackSecret has every hub sign with the first one's secret, unless
// the configuration names another.
func (h *Hub) shareCallbackSecret(ctx context.Context) error {
	if h.Config.Callbacks.Secret != "" {
		return nil
	}
	earlier, err := h.Data.Read(datadir.CallbackSecret)
	if err != nil {
		return err
	}
	own, err := h.Data.SigningSecret()
	if err != nil {
		return err
	}
	shared, err := store.Write(ctx, h.db, func(tx *store.Tx) (string, error) {
		if first, err := store.Setting(tx, datadir.CallbackSecret); first != "" || err != nil {
			return first, err
		}
		return own, store.SaveSetting(tx, datadir.CallbackSecret, own)
	})
	if err != nil {
		return err
	}
	if earlier != "" && earlier != shared {
		slog.Warn("callbacks are now signed with the secret of the database's first hub", "file", h.Data.Path(datadir.CallbackSecret))
	}
	return h.Data.Write(datadir.CallbackSecret, shared)
}
