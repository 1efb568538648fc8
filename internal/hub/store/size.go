package store

import (
	"context"
	"os"
)

// A Size is how much disk a store takes.
type Size struct {
	Bytes int64 `json:"bytes" doc:"SQLite's file and its write-ahead log, or the PostgreSQL database."`
	Free  int64 `json:"free_bytes" doc:"How much of SQLite's file is empty, and is filled before it grows. 0 on PostgreSQL."`
}

// Size reads no table, so it takes as long for a large store as for a small one.
func (db *DB) Size(ctx context.Context) (size Size, err error) {
	file, ok := db.dialect.(sqlite)
	if !ok {
		size.Bytes, err = Value[int64](db.Read(ctx), `SELECT pg_database_size(current_database())`)
		return size, err
	}
	for _, path := range []string{file.path, file.path + "-wal"} {
		if info, err := os.Stat(path); err == nil {
			size.Bytes += info.Size()
		}
	}
	_, size.Free, err = db.pages(ctx)
	return size, err
}

// pages returns the bytes of SQLite's pages that are in use, and of those that are not.
func (db *DB) pages(ctx context.Context) (used, free int64, err error) {
	err = Scan(db.Read(ctx), []any{&used, &free}, `SELECT (page_count - freelist_count) * page_size, freelist_count * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`)
	return used, free, err
}

// minGiveBack is the least that is worth a rewrite.
const minGiveBack = 1 << 20

// GiveBack shrinks a SQLite file of which a quarter is empty, if the rest is little enough to rewrite while writes wait.
func (db *DB) GiveBack(ctx context.Context) error {
	if db.Shared() {
		return nil
	}
	used, free, err := db.pages(ctx)
	if err != nil || used > maxRewrite || free < max(used/3, minGiveBack) {
		return err
	}
	return db.rewrite(ctx)
}
