package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	modernc "modernc.org/sqlite"
)

func init() {
	modernc.MustRegisterScalarFunction("now_ms", 0, func(*modernc.FunctionContext, []driver.Value) (driver.Value, error) {
		return time.Now().UnixMilli(), nil
	})
}

type sqlite struct{ path string }

const (
	sqliteReaders = 4
	// logPages is how long the log grows before it is moved into the database.
	logPages = 4000
)

func checkpointAt(pages int) string { return fmt.Sprintf("wal_autocheckpoint(%d)", pages) }

// HoldCheckpoints keeps SQLite from moving its log into the database, which on a
// full disk takes whatever room is made for something else.
func (db *DB) HoldCheckpoints(ctx context.Context, hold bool) error {
	switch {
	case db.Shared():
		return nil
	case hold:
		return db.Exec(ctx, "PRAGMA "+checkpointAt(0))
	}
	return db.Exec(ctx, "PRAGMA "+checkpointAt(logPages))
}

func (s sqlite) connect() (readers, writer *sql.DB, err error) {
	// SQLite gives its journal files the mode of the database.
	// One that exists is not opened: closing it would drop this process's locks.
	file, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, nil, err
	}
	// secure_delete makes forgetting reach the disk.
	// The driver never gives back what a cache once took, so only a commit's own pages may swell it.
	writer, err = s.open(1, "journal_mode(WAL)", "synchronous(FULL)", "secure_delete(ON)", "temp_store(MEMORY)",
		"cache_size(-512)", "cache_spill(256)", checkpointAt(logPages))
	if err != nil {
		return nil, nil, err
	}
	// Every commit empties a reader's cache, so a large one would only hold memory.
	readers, err = s.open(sqliteReaders, "query_only(ON)", "cache_size(20)")
	return readers, writer, err
}

func (s sqlite) open(connections int, pragmas ...string) (*sql.DB, error) {
	query := url.Values{"_pragma": append([]string{"busy_timeout(10000)"}, pragmas...)}
	pool, err := sql.Open("sqlite", "file:"+(&url.URL{Path: s.path}).EscapedPath()+"?"+query.Encode())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return pool, nil
}

// lockFolder keeps two processes from migrating one file at once.
func (s sqlite) lockFolder() (unlock func() error, err error) {
	lock := flock.New(filepath.Dir(s.path), flock.SetFlag(os.O_RDONLY))
	return lock.Close, lock.Lock()
}

func (sqlite) begin(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, "BEGIN IMMEDIATE")
	return err
}

func (sqlite) publish(*Tx, []Topic) error     { return nil }
func (sqlite) listen(context.Context, *hints) {}
