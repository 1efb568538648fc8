// Package backup copies a store, on either database, to a file and back.
//
// [Create] copies one moment of a store while hubs go on writing. The file is a
// SQLite store of the same schema version, so [Restore] can bring an old one up
// to date with the usual migrations. Every row keeps its values, and with them
// every ID and cursor.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/redact"
)

// Create writes a backup of the store at a location to a new file, and returns
// how many rows it has. It does not migrate the store.
func Create(ctx context.Context, location, file string) (rows int64, err error) {
	if _, err := os.Lstat(file); err == nil {
		return 0, fmt.Errorf("%s exists already; choose another name", file)
	}
	source, err := store.OpenUpTo(ctx, location, 0)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	// The file gets its name only once it is whole.
	folder, err := os.MkdirTemp(filepath.Dir(file), ".earshot-backup-")
	if err != nil {
		return 0, fmt.Errorf("write the backup: %w", err)
	}
	defer os.RemoveAll(folder)
	draft := filepath.Join(folder, "backup.db")
	err = source.Snapshot(ctx, func(from store.Reader) (err error) {
		rows, err = export(ctx, from, draft)
		return err
	})
	if err != nil {
		return 0, err
	}
	if hasJournal(draft) {
		return 0, errors.New("the backup could not be finished; the disk may be full")
	}
	return rows, os.Rename(draft, file)
}

func export(ctx context.Context, from store.Reader, file string) (int64, error) {
	version, err := store.Version(from)
	if err != nil {
		return 0, err
	}
	if version == 0 {
		return 0, errors.New("there is no store in that database; check --database or --data")
	}
	target, err := store.OpenUpTo(ctx, file, version)
	if err != nil {
		return 0, err
	}
	rows, err := store.Write(ctx, target, func(tx *store.Tx) (int64, error) { return copyTables(tx, from, tx) })
	// Closing folds the journal into the file.
	return rows, errors.Join(err, target.Close())
}

// Restore fills a store that has no records from a backup: all of it, or none.
// It works on a copy in the scratch folder, and leaves the file as it is.
func Restore(ctx context.Context, file string, target *store.DB, scratch string) (rows int64, err error) {
	if err := needEmpty(target.Read(ctx)); err != nil {
		return 0, err
	}
	folder, err := os.MkdirTemp(scratch, "restore-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	source, err := openCopy(ctx, file, filepath.Join(folder, "backup.db"))
	if err != nil {
		return 0, fmt.Errorf("read the backup %s: %w", file, err)
	}
	defer source.Close()
	return store.Write(ctx, target, func(tx *store.Tx) (int64, error) {
		if err := needEmpty(tx); err != nil {
			return 0, err
		}
		rows, err := copyTables(source.Read(ctx), source.Read(ctx), tx)
		if err != nil {
			return 0, err
		}
		// Runners have gone on since the backup.
		return rows, errors.Join(mailbox.RaiseEpochs(tx), crew.RecheckAllClones(tx))
	})
}

func needEmpty(r store.Reader) error {
	used, err := store.Exists(r, `SELECT 1 FROM threads UNION ALL SELECT 1 FROM notes`)
	if used {
		return errors.New("that store is in use, and a restore never overwrites one; restore into an empty database or a new data folder")
	}
	return err
}

// hasJournal reports whether part of a SQLite store lies beside its file.
func hasJournal(file string) bool {
	journal, err := os.Stat(file + "-wal")
	return err == nil && journal.Size() > 0
}

func openCopy(ctx context.Context, file, path string) (*store.DB, error) {
	if hasJournal(file) {
		return nil, errors.New("it is a live store, with its latest changes in a journal beside it; copy it with `earshot backup` first")
	}
	if err := copyFile(file, path); err != nil {
		return nil, err
	}
	unchanged, err := store.OpenUpTo(ctx, path, 0)
	if err != nil {
		return nil, err
	}
	version, err := store.Version(unchanged.Read(ctx))
	if err = errors.Join(err, unchanged.Close()); err != nil {
		return nil, err
	}
	if version == 0 {
		return nil, errors.New("it was not made by `earshot backup`")
	}
	return store.Open(ctx, path, new(redact.Set))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
