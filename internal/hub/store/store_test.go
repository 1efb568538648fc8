package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func save(key string) func(*store.Tx) error {
	return func(tx *store.Tx) error { return store.SaveSetting(tx, key, "set") }
}

func wantKeys(t *testing.T, r store.Reader, want ...string) {
	t.Helper()
	if got, err := store.Column[string](r, `SELECT key FROM settings WHERE value = 'set' ORDER BY key`); err != nil || !slices.Equal(got, want) {
		t.Errorf("the store has %q (%v), want %q", got, err, want)
	}
}

func announce(tx *store.Tx) error { return store.Announce(tx, "id", "", "") }

func TestAFailedWriteLeavesItsGroupWhole(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		const count = 200
		var writers sync.WaitGroup
		for i := range count {
			writers.Go(func() {
				err := db.Write(t.Context(), func(tx *store.Tx) error {
					if err := announce(tx); err != nil || i%2 == 0 {
						return err
					}
					return tx.Exec(`INSERT INTO settings (key, value) VALUES ('k', NULL)`)
				})
				if (err == nil) != (i%2 == 0) || errors.Is(err, store.ErrUnavailable) {
					t.Errorf("write %d: %v", i, err)
				}
			})
		}
		writers.Wait()
		if last, err := store.LastEvent(db.Read(t.Context())); last != count/2 {
			t.Errorf("the last event is %d (%v), want %d", last, err, count/2)
		}
		if writes, commits, _ := db.Load(); writes != count || commits >= count {
			t.Errorf("%d writes took %d commits", writes, commits)
		}
	})
}

func TestTryUndoesItsOwnPartOnly(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		storetest.Write(t, db, func(tx *store.Tx) error {
			failed := tx.Try(func() error {
				return errors.Join(tx.Try(func() error { return save("inner")(tx) }), tx.Exec(`SELECT nothing FROM nowhere`))
			})
			if failed == nil {
				t.Error("a bad statement passed")
			}
			return save("after")(tx)
		})
		wantKeys(t, db.Read(t.Context()), "after")
	})
}

func TestAPanicReachesTheWriterAndUndoesItsWrite(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		defer func() {
			if fault := fmt.Sprint(recover()); !strings.Contains(fault, "a fault") {
				t.Errorf("recovered %q", fault)
			}
			storetest.Write(t, db, save("next"))
			wantKeys(t, db.Read(t.Context()), "next")
		}()
		_ = db.Write(t.Context(), func(tx *store.Tx) error {
			_ = save("undone")(tx)
			panic("a fault")
		})
	})
}

func TestACursorComesBackForWhatIsNew(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		r, span := db.Read(t.Context()), store.Span{Limit: 2}
		next := func(items int, more bool) {
			t.Helper()
			page, err := store.Events(r, "", span)
			if err != nil || len(page.Items) != items || page.HasMore != more {
				t.Fatalf("after %q: %+v, %v", span.Cursor, page, err)
			}
			span.Cursor = page.NextCursor
		}
		next(0, false)
		for range 4 {
			storetest.Write(t, db, announce)
		}
		next(2, true)
		next(2, false)
		next(0, false)
		storetest.Write(t, db, announce)
		next(1, false)
		if _, err := store.Events(r, "", store.Span{Cursor: "-1"}); !errors.Is(err, record.ErrInvalid) {
			t.Errorf("a bad cursor gave %v", err)
		}
	})
}

func TestASnapshotSeesOneMoment(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		storetest.Write(t, db, save("before"))
		err := db.Snapshot(t.Context(), func(r store.Reader) error {
			wantKeys(t, r, "before")
			storetest.Write(t, db, save("during"))
			wantKeys(t, r, "before")
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestManyOpenAnEmptyStoreAtOnceAndRefuseANewerOne(t *testing.T) {
	storetest.BothLocations(t, func(t *testing.T, location string) {
		var openers sync.WaitGroup
		for range 3 {
			openers.Go(func() {
				if db, err := store.Open(t.Context(), location, new(redact.Set)); err != nil {
					t.Error(err)
				} else {
					db.Close()
				}
			})
		}
		openers.Wait()
		db := storetest.OpenAt(t, location)
		if err := errors.Join(db.Check(t.Context()), db.Exec(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)); err != nil {
			t.Fatal(err)
		}
		_, err := store.Open(t.Context(), location, new(redact.Set))
		for _, err := range []error{err, db.Check(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), "newer Earshot") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAClosedStoreRefusesWrites(t *testing.T) {
	db := storetest.Open(t)
	db.Close()
	if err := db.Write(context.Background(), save("k")); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestSQLiteFilesAreTheOwnersAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	storetest.Write(t, storetest.OpenAt(t, path), save("k"))
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(path + suffix); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%q: %v, %v", suffix, info, err)
		}
	}
}

func TestClosingLeavesOneFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "earshot.db")
	db := storetest.OpenAt(t, path)
	storetest.Write(t, db, save("k"))
	wantKeys(t, db.Read(t.Context()), "k")
	db.Close()
	if files, _ := filepath.Glob(path + "*"); len(files) != 1 {
		t.Errorf("the store is in %q", files)
	}
}

func TestWritesGoOnAfterATransactionIsLost(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		// Without its savepoint, a write can be neither kept nor undone alone.
		err := db.Write(t.Context(), func(tx *store.Tx) error { return errors.Join(save("lost")(tx), tx.Exec(`RELEASE part`)) })
		if !errors.Is(err, store.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
		storetest.Write(t, db, save("next"))
		wantKeys(t, db.Read(t.Context()), "next")
	})
}
