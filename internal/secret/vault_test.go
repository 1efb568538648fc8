package secret

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type memoryKeyring struct {
	keys   map[string]string
	locked bool
}

var errLocked = errors.New("the collection is locked")

func (k *memoryKeyring) get(account string) (string, error) {
	if k.locked {
		return "", errLocked
	}
	return k.keys[account], nil
}

func (k *memoryKeyring) set(account, key string) error {
	if k.locked {
		return errLocked
	}
	k.keys[account] = key
	return nil
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error is %v, want one with %q", err, text)
	}
}

func wantValue(t *testing.T, v *Vault, name, want string) {
	t.Helper()
	if got, err := v.Get(name); got != want || err != nil {
		t.Errorf("Get(%s) = %q, %v; want %q", name, got, err, want)
	}
}

func TestVaultKeepsValuesEncryptedAndPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	const value = "made-up \xff value\nof two lines"
	must(t, OpenVault(dir).SetAll(map[string]string{"SECOND": value, "FIRST": "x"}))
	v := OpenVault(dir)
	wantValue(t, v, "SECOND", value)
	if entries, err := v.List(); err != nil || len(entries) != 2 || entries[0].Name != "FIRST" || entries[0].Updated.IsZero() {
		t.Errorf("List = %v, %v", entries, err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range append(files, dir) {
		data, _ := os.ReadFile(path)
		if info, _ := os.Stat(path); info.Mode().Perm()&0o077 != 0 || bytes.Contains(data, []byte("made-up")) || bytes.Contains(data, []byte("SECOND")) {
			t.Errorf("%s has mode %s and holds %q", path, info.Mode(), data)
		}
	}
	must(t, v.Remove("FIRST"))
	if _, err := v.Get("FIRST"); !errors.Is(err, ErrNotSet) || !errors.Is(v.Remove("FIRST"), ErrNotSet) {
		t.Errorf("after Remove: %v", err)
	}
}

func TestReadingAMissingVaultCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	v := OpenVault(dir)
	entries, err := v.List()
	must(t, err)
	place, err := v.KeyPlace()
	must(t, err)
	if _, err := v.Get("A"); !errors.Is(err, ErrNotSet) || len(entries) != 0 || place != "" {
		t.Errorf("Get: %v; entries %v; key in %q", err, entries, place)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was created")
	}
}

func TestVaultRefusesBadInputAndStoresNoneOfIt(t *testing.T) {
	v := OpenVault(t.TempDir())
	wantError(t, v.Set("a b", "x"), "such as STRIPE_KEY")
	wantError(t, v.Set("A", strings.Repeat("x", MaxValue+1)), "over 64 KiB")
	wantError(t, v.SetAll(map[string]string{"A": "x", "B": " \n"}), "store B: the value is empty")
	if entries, _ := v.List(); len(entries) != 0 {
		t.Errorf("stored %v", entries)
	}
}

func TestALockedKeyringIsAnErrorAndNeverANewKey(t *testing.T) {
	t.Setenv("EARSHOT_KEY_STORE", "")
	dir, ring := t.TempDir(), &memoryKeyring{keys: map[string]string{}}
	must(t, (&Vault{dir: dir, keyring: ring}).Set("A", "one"))

	ring.locked = true
	for _, v := range []*Vault{{dir: dir, keyring: ring}, {dir: dir}} {
		_, err := v.Get("A")
		if wantError(t, err, "unlock the keyring"); errors.Is(err, ErrNotSet) {
			t.Error("a locked keyring passed for a missing value")
		}
		wantError(t, v.Set("B", "two"), "unlock the keyring")
	}
	ring.locked = false
	v := &Vault{dir: dir, keyring: ring}
	wantValue(t, v, "A", "one")
	if _, err := os.Stat(v.keyPath()); err == nil || len(ring.keys) != 1 {
		t.Errorf("key file: %v; %d keys in the keyring", err, len(ring.keys))
	}
}

func TestAnUnlockedKeyringNeedsNoRestart(t *testing.T) {
	t.Setenv("EARSHOT_KEY_STORE", "keyring")
	synctest.Test(t, func(t *testing.T) {
		dir, ring := t.TempDir(), &memoryKeyring{keys: map[string]string{}}
		must(t, (&Vault{dir: dir, keyring: ring}).Set("A", "one"))
		v := &Vault{dir: dir, keyring: ring}
		for _, ring.locked = range []bool{true, false} {
			if _, err := v.Get("A"); !errors.Is(err, errLocked) {
				t.Errorf("before the pause ended: %v", err)
			}
		}
		time.Sleep(keyringPause)
		wantValue(t, v, "A", "one")
	})
}

func TestWhereANewVaultKeepsItsKey(t *testing.T) {
	for _, test := range []struct {
		setting string
		locked  bool
		want    string
	}{
		{"", false, "the OS keyring"}, {"", true, "vault.key"}, {"file", false, "vault.key"},
		{"keyring", true, "set EARSHOT_KEY_STORE=file"}, {"safe", false, `must be "keyring" or "file"`},
	} {
		t.Setenv("EARSHOT_KEY_STORE", test.setting)
		v := &Vault{dir: t.TempDir(), keyring: &memoryKeyring{map[string]string{}, test.locked}}
		err := v.Set("A", "one")
		if place, _ := v.KeyPlace(); !strings.Contains(fmt.Sprint(place, err), test.want) {
			t.Errorf("%+v: key in %q, %v", test, place, err)
		}
	}
}

func TestADamagedVaultIsNeverOverwritten(t *testing.T) {
	edit := func(old, replacement string) func(*Vault) error {
		return func(v *Vault) error {
			data, _ := os.ReadFile(v.path())
			return os.WriteFile(v.path(), bytes.Replace(data, []byte(old), []byte(replacement), 1), 0o600)
		}
	}
	for _, test := range []struct {
		want   string
		damage func(*Vault) error
	}{
		{"is damaged", func(v *Vault) error { return os.Truncate(v.path(), 0) }},
		{"is damaged", edit(`"secrets": "`, `"secrets": "AAAA`)},
		{"upgrade Earshot", edit(`"version": 1`, `"version": 2`)},
		{"another vault", edit(`"age1`, `"age2`)},
		{"restore it", func(v *Vault) error { return os.Remove(v.keyPath()) }},
		{"is damaged", func(v *Vault) error { return os.Truncate(v.keyPath(), 20) }},
		{"chmod 600", func(v *Vault) error { return os.Chmod(v.keyPath(), 0o644) }},
	} {
		dir := t.TempDir()
		must(t, OpenVault(dir).Set("A", "one"))
		v := OpenVault(dir)
		must(t, test.damage(v))
		before, _ := os.ReadFile(v.path())
		wantError(t, v.Set("B", "two"), test.want)
		if after, _ := os.ReadFile(v.path()); !bytes.Equal(before, after) {
			t.Errorf("%s: the file changed", test.want)
		}
	}
}

func TestAReaderSeesEachRotation(t *testing.T) {
	dir := t.TempDir()
	reader, writer := OpenVault(dir), OpenVault(dir)
	for i := range 6 {
		must(t, writer.Set("A", fmt.Sprint(i)))
		if i%3 == 0 { // old enough to be cached
			must(t, os.Chtimes(writer.path(), time.Time{}, time.Now().Add(-time.Hour)))
		}
		wantValue(t, reader, "A", fmt.Sprint(i))
	}
}

func TestProcessesThatWriteAtOnceLoseNothing(t *testing.T) {
	const processes, writes = 3, 4
	if dir := os.Getenv("VAULT_UNDER_TEST"); dir != "" {
		for i := range writes {
			must(t, OpenVault(dir).Set(fmt.Sprintf("K_%d_%d", os.Getpid(), i), "value"))
		}
		return
	}
	dir := t.TempDir()
	var wg sync.WaitGroup
	for range processes {
		wg.Go(func() {
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = []string{"VAULT_UNDER_TEST=" + dir}
			if out, err := child.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	wg.Wait()
	if entries, err := OpenVault(dir).List(); len(entries) != processes*writes {
		t.Errorf("List = %v, %v", entries, err)
	}
}
