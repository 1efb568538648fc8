package app

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"earshot/internal/datadir"
	"earshot/internal/hub/store"
	"earshot/internal/redact"
)

// sharedMark is a file in the data folder of a hub that last ran on PostgreSQL.
const sharedMark = "uses-postgres"

// locate returns where a store is: at the postgres:// URL if one is given, and
// else in the data folder.
func locate(data datadir.Dir, database string) (string, error) {
	if database == "" {
		return data.Path(datadir.Database), nil
	}
	if !store.IsURL(database) {
		return "", errors.New("the database must be a URL such as postgres://USER:PASSWORD@HOST/NAME; leave it out to use SQLite in the data folder")
	}
	return database, nil
}

// FindStore returns the location of a hub's store for a command, which must not
// take an old or empty SQLite file for it.
func FindStore(data datadir.Dir, database string) (string, error) {
	if _, err := os.Stat(data.Path(sharedMark)); err == nil && database == "" {
		return "", fmt.Errorf("the hub of %s keeps its store in PostgreSQL; name it with --database or EARSHOT_DATABASE", data)
	}
	return locate(data, database)
}

// OpenStore opens a hub's store for a command, whether or not a hub has ever run.
func OpenStore(ctx context.Context, data datadir.Dir, database string) (*store.DB, error) {
	location, err := FindStore(data, database)
	if err != nil {
		return nil, err
	}
	if database == "" {
		if err := os.MkdirAll(string(data), 0o700); err != nil {
			return nil, fmt.Errorf("make the data folder: %w; choose another with --data", err)
		}
	}
	return store.Open(ctx, location, new(redact.Set))
}

func (h *Hub) openStore(ctx context.Context) error {
	location, err := locate(h.Data, h.Database)
	if err != nil {
		return err
	}
	// A short password may be a common word, which must not vanish from every message.
	const shortest = 12
	if parsed, err := url.Parse(h.Database); err == nil {
		if password, _ := parsed.User.Password(); len(password) >= shortest {
			h.Secrets.Add("DATABASE_PASSWORD", password)
		}
	}
	if h.db, err = store.Open(ctx, location, h.Secrets); err != nil {
		return err
	}
	h.closers = append(h.closers, h.db.Close)
	if err := h.db.HoldCheckpoints(ctx, true); err != nil {
		return err
	}
	if err := h.joinOtherHubs(ctx); err != nil {
		return err
	}
	return h.wireSeal(ctx)
}
