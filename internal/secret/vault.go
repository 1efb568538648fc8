package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"filippo.io/age"
	"github.com/gofrs/flock"

	"earshot/internal/redact"
)

const (
	maxNameLength = 128
	maxSecrets    = 1000
)

// A Vault keeps secrets encrypted in a data folder. Several goroutines and
// processes may use one at once, and each sees what the others wrote.
type Vault struct {
	dir     string
	keyring keyring

	mu       sync.Mutex
	identity *age.X25519Identity // kept, so that the keyring is asked once
	keyErr   error               // the keyring's last refusal
	keyRetry time.Time           // when to ask it again
	cached   contents
	cachedAt fs.FileInfo
}

// An Entry describes a stored secret, without its value.
type Entry struct {
	Name    string    `json:"name"`
	Updated time.Time `json:"updated"`
}

// OpenVault returns the vault in dataDir. It touches no file and no keyring
// until it is used, and creates nothing before the first Set.
func OpenVault(dataDir string) *Vault { return &Vault{dir: dataDir, keyring: systemKeyring()} }

// Get returns a value. The error wraps [ErrNotSet] if there is none.
func (v *Vault) Get(name string) (string, error) {
	c, err := v.current()
	if err != nil {
		return "", err
	}
	item, ok := c.items[name]
	if !ok {
		return "", fmt.Errorf("vault:%s is %w; store it with: earshot secrets set %s", name, ErrNotSet, name)
	}
	return string(item.Value), nil
}

// List returns the entries, sorted by name.
func (v *Vault) List() ([]Entry, error) {
	c, err := v.current()
	entries := []Entry{}
	for _, name := range slices.Sorted(maps.Keys(c.items)) {
		entries = append(entries, Entry{name, c.items[name].Updated})
	}
	return entries, err
}

// Secrets returns the values for a scrubber: all but settings such as "localhost".
func (v *Vault) Secrets() ([]redact.Secret, error) {
	c, err := v.current()
	var secrets []redact.Secret
	for _, name := range slices.Sorted(maps.Keys(c.items)) {
		secrets = append(secrets, secretsInVault(name, c.items[name])...)
	}
	return secrets, err
}

// Set stores a value, in place of any earlier one.
func (v *Vault) Set(name, value string) error { return v.SetAll(map[string]string{name: value}) }

// SetAll stores all of the values, by name, or none.
func (v *Vault) SetAll(values map[string]string) error { return v.store(values, false) }

// Import is [Vault.SetAll] for the variables of a .env file, not all of which are secret.
func (v *Vault) Import(values map[string]string) error { return v.store(values, true) }

func (v *Vault) store(values map[string]string, imported bool) error {
	for name, value := range values {
		if err := CheckName(name); err != nil {
			return err
		}
		if strings.TrimSpace(value) == "" {
			return fmt.Errorf("store %s: the value is empty", name)
		}
		if len(value) > MaxValue {
			return fmt.Errorf("store %s: %w", name, errTooLong)
		}
	}
	return v.update(func(items map[string]item) error {
		for name, value := range values {
			items[name] = item{[]byte(value), time.Now().UTC().Truncate(time.Second), imported}
		}
		if len(items) > maxSecrets {
			return fmt.Errorf("the vault holds at most %d secrets; remove some with: earshot secrets rm NAME", maxSecrets)
		}
		return nil
	})
}

// Remove deletes a value. The error wraps [ErrNotSet] if there is none.
func (v *Vault) Remove(name string) error {
	if _, err := v.Get(name); errors.Is(err, ErrNotSet) {
		return fmt.Errorf("vault:%s is %w; see the names with: earshot secrets list", name, ErrNotSet)
	}
	return v.update(func(items map[string]item) error {
		delete(items, name)
		return nil
	})
}

// CheckName accepts the names that a vault can hold. Its error does not repeat
// the name, which may be a value in the wrong place.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameLength || strings.TrimLeft(name, nameChars) != "" {
		return fmt.Errorf("a secret's name is 1 to %d letters, digits, dots, dashes and underscores, such as STRIPE_KEY", maxNameLength)
	}
	return nil
}

const nameChars = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

func (v *Vault) path() string { return filepath.Join(v.dir, "vault.json") }

// current costs one stat while the file stays the same.
func (v *Vault) current() (contents, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	info, err := os.Stat(v.path())
	if errors.Is(err, fs.ErrNotExist) {
		return contents{}, nil
	} else if err != nil {
		return contents{}, fmt.Errorf("read the vault: %w", err)
	}
	if unchanged(v.cachedAt, info) {
		return v.cached, nil
	}
	c, err := v.load()
	if err != nil {
		return contents{}, err
	}
	v.cached, v.cachedAt = c, nil
	// A file this fresh could be replaced within the same tick of the file
	// system's clock, by one that reuses its inode.
	if time.Since(info.ModTime()).Abs() > 2*time.Second {
		v.cachedAt = info
	}
	return c, nil
}

// update changes the vault under a lock that all processes share.
func (v *Vault) update(change func(map[string]item) error) error {
	if err := os.MkdirAll(v.dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(v.dir, "vault.lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the vault: %w", err)
	}
	defer lock.Close()
	v.mu.Lock()
	defer v.mu.Unlock()

	c, err := v.load()
	if err != nil {
		return err
	}
	if err := change(c.items); err != nil {
		return err
	}
	if c.keyStore == "" {
		if c.keyStore, err = v.createKey(); err != nil {
			return err
		}
	}
	v.cachedAt = nil
	return v.save(c)
}
