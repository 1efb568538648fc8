package store

import (
	"context"
	"errors"
	"fmt"

	"earshot/internal/sleep"
)

// maxRewrite is the most data that [DB.Scour] rewrites, as writes wait meanwhile.
const maxRewrite = 64 << 20

// Scour removes from SQLite's files what has been erased from its tables. SQLite
// zeroes what is deleted, but the write-ahead log has the earlier pages, and the
// unused part of a page can have a row that was moved. On PostgreSQL it does
// nothing: the server's files are its operator's.
func (db *DB) Scour(ctx context.Context) error {
	if err := db.rewrite(ctx); err != nil {
		return fmt.Errorf("%w: it is erased, but may still be in the database's files (%w); run the command again", ErrUnavailable, err)
	}
	return nil
}

func (db *DB) rewrite(ctx context.Context) (err error) {
	file, ok := db.dialect.(sqlite)
	if !ok {
		return nil
	}
	// Neither statement can run in a transaction, where the writer always is.
	conn, err := file.open(1, "synchronous(FULL)", "secure_delete(ON)")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	used, _, err := db.pages(ctx)
	if err != nil {
		return err
	}
	if used <= maxRewrite {
		if _, err := conn.ExecContext(ctx, `VACUUM`); err != nil {
			return err
		}
	}
	for try := 0; ; try++ {
		var busy, pages, copied int
		if err := conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &pages, &copied); err != nil || busy == 0 {
			return err
		}
		if try == 3 || !sleep.For(ctx, RenewEvery/4) {
			return errors.New("a long read keeps the log in use")
		}
	}
}
