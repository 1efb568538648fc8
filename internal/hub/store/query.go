package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A Reader runs queries: [DB.Read] outside a write, a [Tx] inside one. Use it
// through [One], [All], [Each], [Value] and [Column].
type Reader interface {
	rows(query string, args []any) (*sql.Rows, error)
}

// A Row is one row of a result.
type Row interface{ Scan(into ...any) error }

// ErrNoRows is what [One] and [Value] return for an empty result.
var ErrNoRows = sql.ErrNoRows

// Read returns a Reader of what is committed. Each query sees its own moment.
func (db *DB) Read(ctx context.Context) Reader { return poolReader{ctx, db.readers} }

// Snapshot runs read with a Reader whose queries all see one moment. Writes go
// on meanwhile.
func (db *DB) Snapshot(ctx context.Context, read func(Reader) error) error {
	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return markOutage(err)
	}
	defer func() { _ = tx.Rollback() }()
	return read(poolReader{ctx, &statements{on: tx}})
}

type poolReader struct {
	ctx  context.Context
	pool *statements
}

func (r poolReader) rows(query string, args []any) (*sql.Rows, error) {
	stmt, err := r.pool.prepare(r.ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(r.ctx, args...)
}

// statements prepares each query once, as parsing costs SQLite more than most
// queries do. It never forgets one, so values go in arguments, not in the text.
type statements struct {
	on interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	prepared sync.Map
}

func (s *statements) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("prepare %.60q: %w", query, err)
	}
	earlier, raced := s.prepared.LoadOrStore(query, stmt)
	if raced {
		err = stmt.Close()
	}
	return earlier.(*sql.Stmt), err
}

// Each calls visit for every row. The connection is busy meanwhile, so visit
// must not query.
func Each(r Reader, visit func(Row) error, query string, args ...any) error {
	rows, err := r.rows(query, args)
	if err != nil {
		return markOutage(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return markOutage(rows.Err())
}

// All returns every row, scanned. The slice is never nil.
func All[T any](r Reader, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	items := []T{}
	err := Each(r, func(row Row) error {
		item, err := scan(row)
		items = append(items, item)
		return err
	}, query, args...)
	return items, err
}

// One returns the first row, scanned, or [ErrNoRows].
func One[T any](r Reader, scan func(Row) (T, error), query string, args ...any) (first T, err error) {
	items, err := All(r, scan, query, args...)
	if err != nil || len(items) == 0 {
		return first, cmp.Or(err, ErrNoRows)
	}
	return items[0], nil
}

// Fields returns the scan of a row whose columns go straight to these fields.
func Fields[T any](fields func(*T) []any) func(Row) (T, error) {
	return func(row Row) (item T, err error) {
		err = row.Scan(fields(&item)...)
		return item, err
	}
}

// Maybe is [One] with the zero value for an empty result.
func Maybe[T any](r Reader, scan func(Row) (T, error), query string, args ...any) (T, error) {
	item, err := One(r, scan, query, args...)
	if errors.Is(err, ErrNoRows) {
		return item, nil
	}
	return item, err
}

// Scan reads the columns of a single row. Without a row, it leaves them as they are.
func Scan(r Reader, into []any, query string, args ...any) error {
	return Each(r, func(row Row) error { return row.Scan(into...) }, query, args...)
}

// Value returns the single value that a query selects, or [ErrNoRows].
func Value[T any](r Reader, query string, args ...any) (T, error) {
	return One(r, scanValue[T], query, args...)
}

// Optional is [Value] with the zero value for an empty result.
func Optional[T any](r Reader, query string, args ...any) (T, error) {
	return Maybe(r, scanValue[T], query, args...)
}

// Column returns the single column that a query selects.
func Column[T any](r Reader, query string, args ...any) ([]T, error) {
	return All(r, scanValue[T], query, args...)
}

// Exists reports whether a query selects any row.
func Exists(r Reader, query string, args ...any) (bool, error) {
	return Value[bool](r, "SELECT EXISTS ("+query+")", args...)
}

func scanValue[T any](row Row) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// Time scans Unix milliseconds into t.
func Time(t *time.Time) sql.Scanner {
	return millis(func(scanned time.Time) { *t = scanned })
}

// MaybeTime is [Time] for a column that may be NULL.
func MaybeTime(t **time.Time) sql.Scanner {
	return millis(func(scanned time.Time) { *t = &scanned })
}

type millis func(time.Time)

func (set millis) Scan(value any) error {
	var ms sql.NullInt64
	if err := ms.Scan(value); err != nil || !ms.Valid {
		return err
	}
	set(time.UnixMilli(ms.Int64).UTC())
	return nil
}

// Fill replaces each item with what complete makes of it, which may take further queries.
func Fill[T any](r Reader, items []T, complete func(Reader, T) (T, error)) (err error) {
	for i := range items {
		if items[i], err = complete(r, items[i]); err != nil {
			return err
		}
	}
	return nil
}

// ForEach acts on items in order, and stops at the first error.
func ForEach[T any](items []T, act func(T) error) error {
	for _, item := range items {
		if err := act(item); err != nil {
			return err
		}
	}
	return nil
}
