package secret

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"earshot/internal/redact"
)

// LoginPrefix opens the name of an entry that holds a login to an MCP server: a JSON
// object, so that it changes in one write, whose secrets are the values under "secrets".
const LoginPrefix = "mcp-login."

// secretsInLogin returns what to hide of a login, or nothing if the entry is none.
func secretsInLogin(name string, value []byte) (secrets []redact.Secret) {
	var login struct{ Secrets map[string]string }
	if !strings.HasPrefix(name, LoginPrefix) || json.Unmarshal(value, &login) != nil {
		return nil
	}
	secrets = []redact.Secret{}
	for _, part := range slices.Sorted(maps.Keys(login.Secrets)) {
		secrets = append(secrets, redact.Secret{Name: name + "." + part, Value: login.Secrets[part]})
	}
	return secrets
}

// Vault returns the vault that the Resolver reads.
func (r *Resolver) Vault() *Vault { return r.vault }

// Lock keeps out whoever else locks this name, in any process, for a change that
// takes several steps. Other entries stay free.
func (v *Vault) Lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(v.dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(v.dir, "vault."+name+".lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock vault:%s: %w", name, err)
	}
	return func() { _ = lock.Close() }, nil
}
