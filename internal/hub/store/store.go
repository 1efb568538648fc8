// Package store is the hub's database: SQLite in one process, or PostgreSQL
// shared by many.
//
// Read with [DB.Read] and write with [DB.Write]. Writes run one at a time on
// either database, so a write sees every earlier one, needs no further lock,
// and hands out sequence numbers that commit in order. Once Write returns nil,
// the change survives a crash.
//
// Queries are the same for both: $1 placeholders, TRUE and FALSE, and now_ms()
// for the database's clock in Unix milliseconds.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"earshot/internal/redact"
)

// A DB is an open, migrated database.
type DB struct {
	// CodeHosts names the channels whose Threads a text can name as owner/repo#412.
	// Set it before the first Trigger is stored.
	CodeHosts []string

	dialect dialect
	readers *statements
	pool    *sql.DB
	writer  *sql.DB
	// known is the newest version of the schema that this build has.
	known   int64
	secrets *redact.Set
	keys    keySources
	writes  chan *write
	hints   hints
	load    load

	triggerIDs idRun

	stop    context.CancelFunc
	stopped <-chan struct{}
	running sync.WaitGroup
}

// A dialect is all that differs between the two databases.
type dialect interface {
	connect() (readers, writer *sql.DB, err error)
	// begin opens a transaction that holds the one write lock.
	begin(ctx context.Context, conn *sql.Conn) error
	// publish sends hints to other processes with the open transaction.
	publish(tx *Tx, topics []Topic) error
	// listen passes on other processes' hints until ctx ends.
	listen(ctx context.Context, hints *hints)
}

// Open opens a postgres:// URL or the path of a SQLite file, and brings its
// schema up to date. What [Tx.Redact] hides is taken from secrets.
func Open(ctx context.Context, location string, secrets *redact.Set) (*DB, error) {
	return open(ctx, location, secrets, math.MaxInt64)
}

// OpenUpTo is [Open] with no migration past a version, for a copy of a store
// as it is. Zero leaves the schema alone.
func OpenUpTo(ctx context.Context, location string, version int64) (*DB, error) {
	return open(ctx, location, new(redact.Set), version)
}

func open(ctx context.Context, location string, secrets *redact.Set, version int64) (*DB, error) {
	db := &DB{dialect: sqlite{location}, secrets: secrets, keys: keySources{file: location + SealSuffix}, writes: make(chan *write)}
	if IsURL(location) {
		// Until JoinSeal, its key lasts as long as this process.
		db.dialect, db.keys = postgres{location}, keySources{common: []byte(rand.Text())}
	}
	readers, writer, err := db.dialect.connect()
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	db.readers, db.pool, db.writer = &statements{on: readers}, readers, writer
	if err := db.migrate(ctx, version); err != nil {
		return nil, errors.Join(err, readers.Close(), writer.Close())
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	db.stop, db.stopped = stop, background.Done()
	db.running.Go(db.commitWrites)
	db.running.Go(func() { db.dialect.listen(background, &db.hints) })
	return db, nil
}

// IsURL reports whether a location names PostgreSQL.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Shared reports whether the database is PostgreSQL, which other hubs may be
// using too.
func (db *DB) Shared() bool {
	_, shared := db.dialect.(postgres)
	return shared
}

// Close finishes the writes under way and disconnects.
func (db *DB) Close() error {
	db.stop()
	db.running.Wait()
	return errors.Join(db.pool.Close(), db.writer.Close())
}
