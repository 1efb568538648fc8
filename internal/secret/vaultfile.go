package secret

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"earshot/internal/disk"

	"filippo.io/age"
)

const vaultVersion = 1

// An envelope is the vault's file. It says where its key is, so a key that
// cannot be reached is never mistaken for one that was not made yet.
type envelope struct {
	Version   int    `json:"version"`
	KeyStore  string `json:"key_store"`
	Recipient string `json:"recipient"` // the key's public half
	Secrets   []byte `json:"secrets"`   // an age file that holds items by name, as JSON
}

type item struct {
	Value   []byte    `json:"value"` // bytes, since JSON would alter text that is not UTF-8
	Updated time.Time `json:"updated"`
	// Imported is set for a value from a .env file, which may be a mere setting.
	Imported bool `json:"imported,omitempty"`
}

type contents struct {
	keyStore string // empty until the vault exists
	items    map[string]item
}

func (v *Vault) readEnvelope() (envelope, error) {
	var e envelope
	data, err := os.ReadFile(v.path())
	if err != nil {
		return e, fmt.Errorf("read the vault: %w", err)
	}
	err = json.Unmarshal(data, &e)
	if e.Version > vaultVersion {
		return e, fmt.Errorf("%s has format %d, and this Earshot reads format %d; upgrade Earshot", v.path(), e.Version, vaultVersion)
	}
	if err != nil || e.Version < 1 || e.KeyStore != inKeyring && e.KeyStore != inFile {
		return e, v.damaged()
	}
	return e, nil
}

func (v *Vault) damaged() error {
	return fmt.Errorf("%s is damaged; restore it from a backup, or move it away and store the secrets again", v.path())
}

func (v *Vault) load() (contents, error) {
	e, err := v.readEnvelope()
	c := contents{e.KeyStore, map[string]item{}}
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	if err := v.loadKey(e); err != nil {
		return c, err
	}
	reader, err := age.Decrypt(bytes.NewReader(e.Secrets), v.identity)
	if err != nil {
		return c, v.damaged()
	}
	plain, err := io.ReadAll(reader)
	if err != nil || json.Unmarshal(plain, &c.items) != nil || c.items == nil {
		return c, v.damaged()
	}
	return c, nil
}

func (v *Vault) save(c contents) error {
	var sealed bytes.Buffer
	writer, err := age.Encrypt(&sealed, v.identity.Recipient())
	if err != nil {
		return fmt.Errorf("encrypt the vault: %w", err)
	}
	if err := errors.Join(json.NewEncoder(writer).Encode(c.items), writer.Close()); err != nil {
		return fmt.Errorf("encrypt the vault: %w", err)
	}
	file := envelope{vaultVersion, c.keyStore, v.identity.Recipient().String(), sealed.Bytes()}
	data, _ := json.MarshalIndent(file, "", "  ") // text, numbers and bytes always marshal
	if err := replaceDurably(v.path(), append(data, '\n')); err != nil {
		return fmt.Errorf("write the vault: %w", err)
	}
	return nil
}

// replaceDurably also syncs the folder, as a secret that was stored may have no other copy.
func replaceDurably(path string, data []byte) error {
	if err := disk.Replace(path, data, 0o600); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(path))
}
