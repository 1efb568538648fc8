package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// A migration runs on both databases, unless its name ends in .sqlite.sql or
// .postgres.sql. Such files come in pairs with one number.
//
//go:embed migrations/*.sql
var migrations embed.FS

const postgresClock = `DO $$ BEGIN IF to_regproc('now_ms') IS NULL THEN
	PERFORM pg_advisory_xact_lock(` + writeLock + `);
	CREATE OR REPLACE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql STABLE
	AS 'SELECT (extract(epoch FROM statement_timestamp()) * 1000)::BIGINT';
END IF; END $$`

// ErrNewer means that the schema has migrations which this build lacks.
var ErrNewer = errors.New("the database was written by a newer Earshot")

func (db *DB) migrate(ctx context.Context, upTo int64) error {
	if file, ok := db.dialect.(sqlite); ok {
		unlock, err := file.lockFolder()
		if err != nil {
			return fmt.Errorf("lock the database's folder: %w", err)
		}
		defer func() { _ = unlock() }()
	}
	provider, err := db.migrator(ctx)
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	have, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the database's version: %w", err)
	}
	db.known = known
	if err := db.understands(have); err != nil || upTo == 0 {
		return err
	}
	if _, err := provider.UpTo(ctx, upTo); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func (db *DB) understands(version int64) error {
	if version > db.known {
		return fmt.Errorf("%w (schema %d; this one knows up to %d); upgrade Earshot, or restore an older backup", ErrNewer, version, db.known)
	}
	return nil
}

// Version returns the number of the latest migration that a store has had.
func Version(r Reader) (int64, error) {
	return Value[int64](r, `SELECT COALESCE(MAX(version_id), 0) FROM goose_db_version`)
}

// Check fails if the database does not answer, or if a newer hub has migrated it.
func (db *DB) Check(ctx context.Context) error {
	version, err := Version(db.Read(ctx))
	if err != nil {
		return err
	}
	return db.understands(version)
}

func (db *DB) migrator(ctx context.Context) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	dialect, foreign := goose.DialectSQLite3, "*.postgres.sql"
	options := []goose.ProviderOption{goose.WithDisableGlobalRegistry(true)}
	if db.Shared() {
		dialect, foreign = goose.DialectPostgres, "*.sqlite.sql"
		if _, err := db.writer.ExecContext(ctx, postgresClock); err != nil {
			return nil, err
		}
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return nil, err
		}
		options = append(options, goose.WithSessionLocker(locker))
	}
	skipped, err := fs.Glob(files, foreign)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(dialect, db.writer, files, append(options, goose.WithExcludeNames(skipped))...)
}
