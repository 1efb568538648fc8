// Package secret turns references such as vault:STRIPE_KEY into values.
//
// A [Resolver] reads env:, file:, vault: and op:// references, and tells a
// [redact.Set] of each value before anyone can use it. A [Vault] keeps values
// encrypted in the data folder. [ParseEnv] reads .env files. No error of this
// package holds a value.
package secret

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"earshot/internal/redact"
)

// MaxValue is the most bytes in one secret.
const MaxValue = 64 << 10

// ErrNotSet means that a reference is well formed, and nothing is stored there.
var ErrNotSet = errors.New("not set")

// A Resolver reads references. It is safe for concurrent use, and cheap enough
// to ask for every use of a value, which is how a rotated one takes effect.
type Resolver struct {
	vault    *Vault
	follower *vaultFollower
	op       onePassword
	seen     *redact.Set
}

// NewResolver returns a Resolver for the vault in dataDir. It adds each value
// that it resolves to seen, and keeps all of the vault there.
func NewResolver(dataDir string, seen *redact.Set) *Resolver {
	vault := OpenVault(dataDir)
	r := &Resolver{vault: vault, seen: seen, follower: &vaultFollower{vault: vault, set: seen}}
	seen.Poll(r.follower.check)
	return r
}

// Resolve returns the value behind ref, which is never empty. The error wraps
// [ErrNotSet] if the value is simply absent.
func (r *Resolver) Resolve(ctx context.Context, ref string) (value string, err error) {
	scheme, name, _ := strings.Cut(ref, ":")
	switch {
	case scheme == "env" && name != "":
		if value = strings.TrimSpace(os.Getenv(name)); value == "" {
			err = fmt.Errorf("%s is %w; export %s where Earshot starts", ref, ErrNotSet, name)
		}
	case scheme == "file" && name != "":
		value, err = readSecretFile(name)
		name = filepath.Base(name)
	case scheme == "vault" && name != "":
		if value, err = r.vault.Get(name); err == nil {
			r.follower.opened()
		}
		// Whatever takes a reference could hand it to a job or a service.
		if secretsInLogin(name, []byte(value)) != nil {
			err = fmt.Errorf("%s is a login to an MCP server, which only the broker uses; store a key of your own with `earshot secrets set`", ref)
		}
	case scheme == "op" && strings.HasPrefix(name, "//"):
		value, err = r.op.read(ctx, ref)
		name = strings.ReplaceAll(name[2:], "/", ".")
	default:
		// What was given may be the secret itself, so it is not repeated.
		err = errors.New("a secret must be a reference: env:NAME, file:PATH, vault:NAME or op://vault/item/field")
	}
	if err != nil {
		return "", err
	}
	r.seen.Add(name, value)
	return value, nil
}

// Learn resolves references only to have their values hidden. One that is missing
// is reported where it is needed.
func (r *Resolver) Learn(ctx context.Context, refs []string) {
	for _, ref := range refs {
		if strings.HasPrefix(ref, "op://") {
			// The password manager may wait for a person, which must not hold up the start.
			go func() { _, _ = r.Resolve(ctx, ref) }()
		} else {
			_, _ = r.Resolve(ctx, ref)
		}
	}
}

// Relearn is [Resolver.Learn] with every value in 1Password read anew.
func (r *Resolver) Relearn(ctx context.Context, refs []string) {
	r.op.expire()
	r.Learn(ctx, refs)
}

// Store puts a value in the vault, and has it hidden from then on.
func (r *Resolver) Store(name, value string) error {
	if err := OpenVault(r.vault.dir).Set(name, value); err != nil {
		return err
	}
	_, err := r.Resolve(context.Background(), "vault:"+name)
	return err
}

// Stored lists what the vault holds.
func (r *Resolver) Stored() ([]Entry, error) { return OpenVault(r.vault.dir).List() }

func readSecretFile(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("read file:%s: %w", path, err)
		}
		path = filepath.Join(home, rest)
	}
	// Opening a pipe would wait for a writer, and could be read only once.
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("file:%s is %w: there is no such file", path, ErrNotSet)
	case err == nil && !info.Mode().IsRegular():
		return "", fmt.Errorf("file:%s is not a regular file; name a file that holds only the value", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("read a secret: %w", err)
	}
	defer file.Close()
	value, err := ReadValue(file)
	if err != nil {
		return "", fmt.Errorf("read file:%s: %w", path, err)
	}
	if value == "" {
		return "", fmt.Errorf("file:%s is %w: the file is empty", path, ErrNotSet)
	}
	return value, nil
}

// ReadValue reads one value, without the byte order mark and the final line
// break that editors and echo add.
func ReadValue(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxValue+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxValue {
		return "", errTooLong
	}
	return strings.TrimRight(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n"), nil
}

var errTooLong = fmt.Errorf("the value is over %d KiB, too long for a secret", MaxValue>>10)
