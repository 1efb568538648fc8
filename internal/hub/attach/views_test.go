package attach_test

import (
	"bytes"
	"errors"
	"path/filepath"
	"reflect"
	"testing"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/ops/backup"
	"earshot/internal/hub/ops/prune"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func allViews(t *testing.T, db *store.DB, id string) (all [][]byte) {
	t.Helper()
	views, err := attach.Views(db.Read(t.Context()), id)
	if err != nil || len(views) < 3 {
		t.Fatalf("it has %d views: %v", len(views), err)
	}
	for i, view := range views {
		data, err := attach.ViewData(t.Context(), db, id, i)
		if err != nil || len(data) != view.Size || !bytes.HasPrefix(data, []byte("\x89PNG")) {
			t.Fatalf("view %d has %d bytes: %v", i, len(data), err)
		}
		all = append(all, data)
	}
	return all
}

func TestPruningAndRestoringLoseNoPicture(t *testing.T) {
	storetest.BothLocations(t, func(t *testing.T, location string) {
		db := storetest.OpenAt(t, location)
		id := add(t, db, redact.New(), record.File{Data: blank(t, 100, 1700)}, record.File{Problem: "it is gone"})[0].ID
		want := allViews(t, db, id)

		for age, kept := range []bool{true, false} {
			storetest.Exec(t, db, `UPDATE attachments SET scaled_at = scaled_at - $1 WHERE scaled_at > 0`, int64(age)*31*24*3600*1000)
			if err := prune.All(t.Context(), db, attach.PruneScaled); err != nil {
				t.Fatal(err)
			}
			size, err := store.Value[int](db.Read(t.Context()), `SELECT OCTET_LENGTH(scaled) FROM attachments WHERE id = $1`, id)
			if err != nil || (size > 0) != kept {
				t.Errorf("after %d months, %d scaled bytes are left: %v", age, size, err)
			}
		}
		file := filepath.Join(t.TempDir(), "backup")
		if _, err := backup.Create(t.Context(), location, file); err != nil {
			t.Fatal(err)
		}
		storetest.Both(t, func(t *testing.T, restored *store.DB) {
			if _, err := backup.Restore(t.Context(), file, restored, t.TempDir()); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(allViews(t, restored, id), want) {
				t.Error("the views have changed")
			}
		})
	})
}

func TestAttachmentsTurnPrivateWithTheirRoom(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		thread := storetest.Must(t, db, func(tx *store.Tx) (record.Thread, error) {
			return store.CreateThread(tx, record.Thread{Key: "slack:C1:1"})
		})
		trigger, bundle := storetest.Append(t, db, record.Trigger{ThreadID: thread.ID}), attach.Prepare(redact.New(), []record.File{{}})
		storetest.Write(t, db, func(tx *store.Tx) error { return attach.Add(tx, trigger.ID, bundle) })
		other := add(t, db, redact.New(), record.File{})[0]
		if err := forget.Seclude(t.Context(), db, channel.Seclusion{Room: "slack:C1"}); err != nil {
			t.Fatal(err)
		}
		r := db.Read(t.Context())
		files, err := attach.Of(r, trigger.ID)
		if err := errors.Join(err, store.Check(r, store.RoomPrefix+"slack:C1", files[0].ID), store.Check(r, "", other.ID)); err != nil {
			t.Error(err)
		}
		if err := store.Check(r, "owner", files[0].ID); !errors.Is(err, record.ErrNotFound) {
			t.Errorf("from outside the room: %v", err)
		}
	})
}
