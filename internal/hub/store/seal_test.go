package store_test

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
)

func seal(t *testing.T, db *store.DB, text string) (sealed string) {
	storetest.Write(t, db, func(tx *store.Tx) (err error) {
		sealed, err = tx.Seal(text)
		return err
	})
	return sealed
}

func wantUnsealed(t *testing.T, db *store.DB, sealed, want string, wantErr error) {
	t.Helper()
	if got, err := db.Unseal(db.Read(t.Context()), sealed); got != want || !errors.Is(err, wantErr) {
		t.Errorf("got %q, %v; want %q, %v", got, err, want, wantErr)
	}
}

func TestHubsOpenWhatOthersSealed(t *testing.T) {
	location, dir, common := storetest.Postgres(t), t.TempDir(), rand.Text()
	hub := func(file, common string) *store.DB {
		db := storetest.OpenAt(t, location)
		if err := db.JoinSeal(t.Context(), filepath.Join(dir, file), common); err != nil {
			t.Fatal(err)
		}
		return db
	}
	first := hub("first", common)
	sealed := seal(t, first, "text")
	wantUnsealed(t, hub("a new folder", common), sealed, "text", nil)
	wantUnsealed(t, hub("first", "another token, in the same folder"), sealed, "text", nil)

	stranger := hub("stranger", "short")
	wantUnsealed(t, first, seal(t, stranger, "reply"), "reply", nil)
	wantUnsealed(t, stranger, sealed, "", store.ErrSealElsewhere)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { first.ShareKeys(ctx); close(done) }()
	for shared := false; !shared && ctx.Err() == nil; {
		_, err := stranger.Unseal(stranger.Read(ctx), sealed)
		shared = !errors.Is(err, store.ErrSealElsewhere)
	}
	stop()
	<-done
	wantUnsealed(t, stranger, sealed, "text", nil)

	if err := first.Exec(t.Context(), `UPDATE seal_keys SET seen = 0`); err != nil {
		t.Fatal(err)
	}
	wantUnsealed(t, hub("much later", "short"), sealed, "", store.ErrSealLost)
}

func TestTheFirstFormatStillOpens(t *testing.T) {
	location, secret := filepath.Join(t.TempDir(), "earshot.db"), []byte(rand.Text())
	key := sha256.Sum256(secret)
	block, _ := aes.NewCipher(key[:])
	box, _ := cipher.NewGCMWithRandomNonce(block)
	sealed := "sealed1:" + base64.RawStdEncoding.EncodeToString(box.Seal(nil, nil, []byte("text"), nil))
	db := storetest.OpenAt(t, location)
	wantUnsealed(t, db, sealed, "", store.ErrSealLost)
	if err := os.WriteFile(location+store.SealSuffix, secret, 0o600); err != nil {
		t.Fatal(err)
	}
	wantUnsealed(t, db, sealed, "text", nil)
	wantUnsealed(t, db, store.SealedForGood, "", store.ErrSealLost)
}

func TestJSONWithASecretIsRedactedBesideItsSealedOriginal(t *testing.T) {
	db, password := storetest.Open(t), "Zq"+rand.Text()
	encode := func(name, text string) string {
		encoded, _ := json.Marshal(map[string]string{name: text})
		return string(encoded)
	}
	for _, arguments := range []string{encode("command", "true\nexport DB_PASSWORD=\""+password+`"`), encode("api_key", password)} {
		object := encode("arguments", arguments)
		stored, err := store.Write(t.Context(), db, func(tx *store.Tx) (string, error) { return tx.SealJSON(object) })
		var read struct{ Arguments string }
		if err := errors.Join(err, json.Unmarshal([]byte(stored), &read)); err != nil || strings.Contains(stored, password) || !json.Valid([]byte(read.Arguments)) {
			t.Errorf("%s is stored as %s (%v)", object, stored, err)
		}
		wantUnsealed(t, db, store.SealedIn(stored), object, nil)
	}
}
