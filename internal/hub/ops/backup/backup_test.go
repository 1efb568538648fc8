package backup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
)

func restored(t *testing.T, location string) store.Reader {
	t.Helper()
	file, target := filepath.Join(t.TempDir(), "backup"), storetest.Open(t)
	if _, err := Create(t.Context(), location, file); err != nil {
		t.Fatal(err)
	}
	if _, err := Restore(t.Context(), file, target, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	return target.Read(t.Context())
}

func TestABackupUnderLoadIsOfOneMoment(t *testing.T) {
	storetest.BothLocations(t, func(t *testing.T, location string) {
		db := storetest.OpenAt(t, location)
		pair := func(tx *store.Tx) error {
			return errors.Join(store.Announce(tx, "id", "", ""),
				tx.Exec(`INSERT INTO job_output (job_id, start, data) VALUES ('job', (SELECT MAX(seq) FROM events), $1)`, []byte{}))
		}
		storetest.Write(t, db, func(tx *store.Tx) (err error) {
			for range 2*batchRows + 1 {
				err = errors.Join(err, pair(tx))
			}
			return err
		})
		ctx, stop := context.WithCancel(t.Context())
		var writer sync.WaitGroup
		defer writer.Wait()
		defer stop()
		writer.Go(func() {
			for db.Write(ctx, pair) == nil {
			}
		})
		r := restored(t, location)
		events, _ := store.Value[int](r, `SELECT COUNT(*) FROM events`)
		if chunks, err := store.Value[int](r, `SELECT COUNT(*) FROM job_output`); chunks != events || events <= 2*batchRows {
			t.Errorf("%d events have %d chunks (%v)", events, chunks, err)
		}
	})
}

func TestAnOldStoreIsCopiedAsItIsAndRestoredUpToDate(t *testing.T) {
	storetest.BothLocations(t, func(t *testing.T, location string) {
		old, err := store.OpenUpTo(t.Context(), location, 1)
		if err != nil {
			t.Fatal(err)
		}
		defer old.Close()
		storetest.Write(t, old, func(tx *store.Tx) error { return store.SaveSetting(tx, "cursor", "42") })
		if cursor, err := store.Setting(restored(t, location), "cursor"); cursor != "42" {
			t.Errorf("got %q, %v", cursor, err)
		}
		if version, err := store.Version(old.Read(t.Context())); version != 1 {
			t.Errorf("the backup migrated the store to %d (%v)", version, err)
		}
	})
}

func TestWhatIsNoBackupIsRefusedAndKept(t *testing.T) {
	location := filepath.Join(t.TempDir(), "earshot.db")
	db := storetest.OpenAt(t, location)
	for _, content := range []string{"", strings.Repeat("a letter\n", 100)} {
		file := filepath.Join(t.TempDir(), "letter")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, notRead := Restore(t.Context(), file, db, t.TempDir())
		_, notWritten := Create(t.Context(), location, file)
		if kept, _ := os.ReadFile(file); notRead == nil || notWritten == nil || string(kept) != content {
			t.Errorf("restore: %v; backup: %v; the file has %d bytes", notRead, notWritten, len(kept))
		}
	}
	if _, err := Restore(t.Context(), location, storetest.Open(t), t.TempDir()); err == nil || !strings.Contains(err.Error(), "live store") {
		t.Errorf("a live store's file gave %v", err)
	}
}
