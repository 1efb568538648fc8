package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	oskeyring "github.com/zalando/go-keyring"
)

// The places for a vault's key, as its file and EARSHOT_KEY_STORE name them.
const (
	inKeyring = "keyring"
	inFile    = "file"
)

const (
	keyringService = "earshot-vault"
	// A locked keyring waits for a dialog that nobody may be there to see.
	keyringTimeout = 30 * time.Second
	// keyringPause keeps callers from queueing for that timeout one by one.
	keyringPause = 5 * time.Second
)

// A keyring holds a vault's key under the key's public half, so a data folder
// can move, and two of them never share an entry.
type keyring interface {
	get(account string) (string, error)
	set(account, key string) error
}

// systemKeyring returns nil where there is none. Test binaries get none, so
// that no package's tests can leave entries in a developer's keyring.
func systemKeyring() keyring {
	// Without a session bus, the library would start one and leave it running.
	if testing.Testing() || runtime.GOOS != "darwin" && os.Getenv("DBUS_SESSION_BUS_ADDRESS") == "" {
		return nil
	}
	return osKeyring{}
}

type osKeyring struct{}

func (osKeyring) get(account string) (string, error) {
	return withKeyringTimeout(func() (string, error) { return oskeyring.Get(keyringService, account) })
}

func (osKeyring) set(account, key string) error {
	_, err := withKeyringTimeout(func() (string, error) { return "", oskeyring.Set(keyringService, account, key) })
	return err
}

func withKeyringTimeout(call func() (string, error)) (string, error) {
	var value string
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-time.After(keyringTimeout):
		return "", fmt.Errorf("no answer in %s", keyringTimeout)
	}
}

func (v *Vault) keyPath() string { return filepath.Join(v.dir, "vault.key") }

// KeyPlace says where the vault's key is, for a person to read. It is empty
// while there is no vault.
func (v *Vault) KeyPlace() (string, error) {
	switch e, err := v.readEnvelope(); {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case e.KeyStore == inKeyring:
		return "the OS keyring", nil
	}
	return v.keyPath(), nil
}

// createKey gives a new vault its key, and returns where that is.
func (v *Vault) createKey() (store string, err error) {
	wanted := os.Getenv("EARSHOT_KEY_STORE")
	if wanted != "" && wanted != inKeyring && wanted != inFile {
		return "", fmt.Errorf("EARSHOT_KEY_STORE is %q; it must be %q or %q", wanted, inKeyring, inFile)
	}
	// A key file that is already there may be the only way into a backup.
	if _, err := os.Stat(v.keyPath()); err == nil && wanted != inKeyring {
		v.identity, err = v.readKeyFile()
		return inFile, err
	}
	if v.identity, err = age.GenerateX25519Identity(); err != nil {
		return "", fmt.Errorf("make the vault's key: %w", err)
	}
	if wanted != inFile {
		err := errNoKeyring
		if v.keyring != nil {
			err = v.keyring.set(v.identity.Recipient().String(), v.identity.String())
		}
		if err == nil {
			return inKeyring, nil
		}
		if wanted == inKeyring {
			return "", fmt.Errorf("put the vault's key in the OS keyring: %w; unlock it, or set EARSHOT_KEY_STORE=file", err)
		}
	}
	if err := replaceDurably(v.keyPath(), []byte(v.identity.String()+"\n")); err != nil {
		return "", fmt.Errorf("write the vault's key: %w", err)
	}
	return inFile, nil
}

var errNoKeyring = errors.New("this login has no keyring")

// loadKey fetches the key of an existing vault. It never makes one.
func (v *Vault) loadKey(e envelope) error {
	if v.identity != nil && v.identity.Recipient().String() == e.Recipient {
		return nil
	}
	read := v.readKeyFile
	if e.KeyStore == inKeyring {
		read = func() (*age.X25519Identity, error) { return v.readKeyring(e.Recipient) }
	}
	identity, err := read()
	if err != nil {
		return err
	}
	if identity.Recipient().String() != e.Recipient {
		return fmt.Errorf("the key in the %s belongs to another vault than %s; restore both from the same backup", e.KeyStore, v.path())
	}
	v.identity = identity
	return nil
}

func (v *Vault) readKeyring(account string) (*age.X25519Identity, error) {
	if time.Now().Before(v.keyRetry) {
		return nil, v.keyErr
	}
	key, err := "", errNoKeyring
	if v.keyring != nil {
		key, err = v.keyring.get(account)
	}
	if err != nil {
		v.keyErr = fmt.Errorf("the key of %s is in the OS keyring, which did not give it: %w; "+
			"unlock the keyring, as the user who made the vault", v.path(), err)
		v.keyRetry = time.Now().Add(keyringPause)
		return nil, v.keyErr
	}
	return parseKey(key, "the OS keyring")
}

func (v *Vault) readKeyFile() (*age.X25519Identity, error) {
	key, err := os.ReadFile(v.keyPath())
	if err != nil {
		return nil, fmt.Errorf("read the vault's key: %w; restore it, or move %s away and store the secrets again", err, v.path())
	}
	if info, err := os.Stat(v.keyPath()); err == nil && info.Mode().Perm()&0o007 != 0 {
		return nil, fmt.Errorf("other users can reach the vault's key; run: chmod 600 %s", v.keyPath())
	}
	return parseKey(string(key), v.keyPath())
}

func parseKey(key, place string) (*age.X25519Identity, error) {
	identity, err := age.ParseX25519Identity(strings.TrimSpace(key))
	if err != nil { // its text may quote the key
		return nil, fmt.Errorf("the vault's key in %s is damaged; restore it from a backup", place)
	}
	return identity, nil
}
