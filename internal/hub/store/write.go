package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"earshot/internal/record"
	"earshot/internal/redact"
)

// ErrUnavailable wraps a failure of the database itself, such as a full disk or
// a lost connection. The call may be tried again, but a write whose connection
// was lost at its very end may have been committed.
var ErrUnavailable = errors.New("the database is unavailable")

// A Tx is one write under way.
type Tx struct {
	db     *DB
	conn   *statements
	watch  *watchdog
	topics []Topic
	// spoilt is a failure that nothing in the transaction survives.
	spoilt error
}

type write struct {
	change func(*Tx) error
	err    error
	// fault is what change panicked with, and where.
	fault string
	done  chan struct{}
}

// run keeps a panic for the caller, whose fault it is.
func (w *write) run(tx *Tx) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			w.fault = fmt.Sprintf("%v\n%s", fault, debug.Stack())
			err = errors.New("the write panicked")
		}
	}()
	return w.change(tx)
}

// Write runs change and commits all of it, or none of it if it fails. Every
// other write waits meanwhile, so change does nothing but query.
func (db *DB) Write(ctx context.Context, change func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &write{change: change, done: make(chan struct{})}
	select {
	case db.writes <- w:
		<-w.done
		if w.fault != "" {
			panic(w.fault)
		}
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	case <-db.stopped:
		return fmt.Errorf("%w: it is closed", ErrUnavailable)
	}
}

// Exec is [DB.Write] for one statement.
func (db *DB) Exec(ctx context.Context, query string, args ...any) error {
	return db.Write(ctx, func(tx *Tx) error { return tx.Exec(query, args...) })
}

// Write is [DB.Write] for a change that has a result.
func Write[T any](ctx context.Context, db *DB, change func(*Tx) (T, error)) (result T, err error) {
	err = db.Write(ctx, func(tx *Tx) error {
		result, err = change(tx)
		return err
	})
	return result, err
}

// Try runs part of a write. If that fails, its changes alone are undone, and
// the write can go on.
func (tx *Tx) Try(part func() error) error {
	if tx.spoilt = cmp.Or(tx.spoilt, tx.Exec("SAVEPOINT part")); tx.spoilt != nil {
		return tx.spoilt
	}
	err := part()
	if err == nil {
		// PostgreSQL refuses this if the part passed over a failed statement.
		if err = tx.Exec("RELEASE part"); err == nil {
			return nil
		}
	}
	if tx.Exec("ROLLBACK TO part") != nil {
		// The database has dropped the whole transaction, as on a full disk.
		tx.spoilt = cmp.Or(tx.spoilt, err)
	}
	tx.spoilt = cmp.Or(tx.spoilt, tx.Exec("RELEASE part"))
	return cmp.Or(tx.spoilt, err)
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	_, err := tx.Changed(query, args...)
	return err
}

// ExecAll runs statements that all take the same arguments.
func (tx *Tx) ExecAll(queries []string, args ...any) error {
	return ForEach(queries, func(query string) error { return tx.Exec(query, args...) })
}

// Changed runs a statement and reports whether it touched any row.
func (tx *Tx) Changed(query string, args ...any) (bool, error) {
	if tx.spoilt != nil {
		return false, tx.spoilt
	}
	ctx := tx.watch.next()
	stmt, err := tx.conn.prepare(ctx, query)
	if err != nil {
		return false, err
	}
	result, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

func (tx *Tx) rows(query string, args []any) (*sql.Rows, error) {
	if tx.spoilt != nil {
		return nil, tx.spoilt
	}
	return poolReader{tx.watch.next(), tx.conn}.rows(query, args)
}

// Hint wakes whoever watches these topics, in any process, after the commit.
func (tx *Tx) Hint(topics ...Topic) {
	for _, topic := range topics {
		if !slices.Contains(tx.topics, topic) {
			tx.topics = append(tx.topics, topic)
		}
	}
}

// Scrubber knows the secrets that must not be stored.
func (db *DB) Scrubber() *redact.Scrubber { return db.secrets.Scrubber() }

// Blank puts stars in place of the known values in data, whose size must stay.
func (db *DB) Blank(data []byte) []byte { return db.secrets.Scrubber().Blank(data) }

// Redact makes text fit to store: without secrets, and valid for both databases.
func (db *DB) Redact(text string) string {
	clean, _ := db.secrets.Scrubber().String(text)
	return record.Storable(clean)
}

// Redact is [DB.Redact].
func (tx *Tx) Redact(text string) string { return tx.db.Redact(text) }
