package bench

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const rowSize = 1000

// bareCommits returns how many durable single-row commits SQLite makes in a second.
func bareCommits(b *testing.B) float64 {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(b.TempDir(), "bare.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	_, failure := db.Exec(`CREATE TABLE events (id INTEGER PRIMARY KEY, text TEXT)`)
	insert, err := db.Prepare(`INSERT INTO events (text) VALUES (?)`)
	err = errors.Join(failure, err)
	row, commits, began := make([]byte, rowSize), 0, time.Now()
	for ; err == nil && time.Since(began) < loadTime; commits++ {
		_, err = insert.Exec(row)
	}
	if err != nil {
		b.Fatal(err)
	}
	return float64(commits) / time.Since(began).Seconds()
}

func fsyncTime(b *testing.B) time.Duration {
	file, err := os.Create(filepath.Join(b.TempDir(), "synced"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	var syncs []time.Duration
	for range 200 {
		_, err := file.Write(make([]byte, rowSize))
		began := time.Now()
		if err := errors.Join(err, file.Sync()); err != nil {
			b.Fatal(err)
		}
		syncs = append(syncs, time.Since(began))
	}
	return median(syncs)
}
