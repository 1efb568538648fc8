// Package storage finds and opens the store that goes with a data folder.
//
// A hub calls [OpenForHub] and then [Join]; a command calls [Open] or [Find].
package storage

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

// locate returns where a store is: at the postgres:// URL if one is given, and
// else in the data folder.
func locate(data datadir.Dir, database string) (string, error) {
	if database == "" {
		return data.Path(datadir.Database), nil
	}
	if !store.IsURL(database) {
		return "", errors.New("the database must be a URL such as postgres://USER:PASSWORD@HOST/NAME; " +
			"leave it out to use SQLite in the data folder")
	}
	return database, nil
}

// Find returns the location of a hub's store for a command, which must not
// take an old or empty SQLite file for it.
func Find(data datadir.Dir, database string) (string, error) {
	if _, err := os.Stat(data.Path(datadir.UsesPostgres)); err == nil && database == "" {
		return "", fmt.Errorf("the hub of %s keeps its store in PostgreSQL; name it with --database or EARSHOT_DATABASE", data)
	}
	return locate(data, database)
}

// Open opens a hub's store for a command, whether or not a hub has ever run.
func Open(ctx context.Context, data datadir.Dir, database string) (*store.DB, error) {
	location, err := Find(data, database)
	if err != nil {
		return nil, err
	}
	if database == "" {
		if err := data.Make(); err != nil {
			return nil, err
		}
	}
	return store.Open(ctx, location, new(redact.Set))
}

// OpenForHub opens the store that a hub is told to use, and adds its password to secrets.
func OpenForHub(ctx context.Context, data datadir.Dir, database string, secrets *redact.Set) (*store.DB, error) {
	location, err := locate(data, database)
	if err != nil {
		return nil, err
	}
	// A short password may be a common word, which must not vanish from every message.
	const shortest = 12
	if parsed, err := url.Parse(database); err == nil {
		if password, _ := parsed.User.Password(); len(password) >= shortest {
			secrets.Add("DATABASE_PASSWORD", password)
		}
	}
	return store.Open(ctx, location, secrets)
}
