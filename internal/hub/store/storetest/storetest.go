// Package storetest gives tests an empty database of either kind.
package storetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/testenv"
)

// PostgresVariable holds the URL of a server on which tests may make databases.
const PostgresVariable = "EARSHOT_TEST_POSTGRES"

// Open returns an empty SQLite database.
func Open(tb testing.TB) *store.DB {
	return OpenAt(tb, filepath.Join(tb.TempDir(), "earshot.db"))
}

// OpenAt opens a database until the test ends.
func OpenAt(tb testing.TB, location string) *store.DB {
	tb.Helper()
	db, err := store.Open(tb.Context(), location, new(redact.Set))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = db.Close() })
	return db
}

// Both runs a test on an empty database of each kind.
func Both(t *testing.T, test func(*testing.T, *store.DB)) {
	BothLocations(t, func(t *testing.T, location string) { test(t, OpenAt(t, location)) })
}

// BothLocations is [Both] for a test that opens the database itself.
func BothLocations(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "earshot.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres returns the URL of an empty database that is dropped after the test.
func Postgres(tb testing.TB) string {
	tb.Helper()
	server := os.Getenv(PostgresVariable)
	if server == "" {
		testenv.Missing(tb, "PostgreSQL (set "+PostgresVariable+")")
	}
	location, err := url.Parse(server)
	if err != nil {
		tb.Fatal(err)
	}
	run := func(statement string) {
		ctx := context.Background()
		conn, err := pgx.Connect(ctx, server)
		if err != nil {
			tb.Fatal(err)
		}
		defer conn.Close(ctx)
		if _, err := conn.Exec(ctx, statement); err != nil {
			tb.Fatal(err)
		}
	}
	name := "earshot_" + strings.ToLower(rand.Text())
	run("CREATE DATABASE " + name)
	tb.Cleanup(func() { run("DROP DATABASE " + name + " WITH (FORCE)") })
	location.Path = "/" + name
	return location.String()
}

// Write commits a change or fails the test.
func Write(tb testing.TB, db *store.DB, change func(*store.Tx) error) {
	tb.Helper()
	if err := db.Write(tb.Context(), change); err != nil {
		tb.Fatal(err)
	}
}

// Exec runs one statement, to set up what no owner's function would.
func Exec(tb testing.TB, db *store.DB, query string, args ...any) {
	tb.Helper()
	Write(tb, db, func(tx *store.Tx) error { return tx.Exec(query, args...) })
}

// Must returns what a write gives, or fails the test.
func Must[T any](tb testing.TB, db *store.DB, change func(*store.Tx) (T, error)) T {
	tb.Helper()
	result, err := store.Write(tb.Context(), db, change)
	if err != nil {
		tb.Fatal(err)
	}
	return result
}

// Append stores a Trigger. One that names no Thread gets a topic of its own.
func Append(tb testing.TB, db *store.DB, t record.Trigger) record.Trigger {
	tb.Helper()
	if t.ThreadID == "" {
		topic := record.Thread{Key: rand.Text(), PrivateTo: t.PrivateTo}
		t.ThreadID = Must(tb, db, func(tx *store.Tx) (record.Thread, error) { return store.CreateThread(tx, topic) }).ID
	}
	return Must(tb, db, func(tx *store.Tx) (record.Trigger, error) { return store.AppendTrigger(tx, t, nil) })
}
