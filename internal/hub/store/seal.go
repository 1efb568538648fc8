package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// sealedMark opens a sealed text, and gives its format's version.
const sealedMark = "sealed1:"

// ErrSealLost means that a sealed text's key is gone, as after a restore.
var ErrSealLost = errors.New("the key that sealed it is gone")

// Seal is for the rare text that holds a secret and must be kept as it is for a
// while. It is encrypted with a key that lies beside a SQLite database, so that
// no page, log or backup of that shows it. The hubs of a PostgreSQL database
// share no file, so there it stays as it is.
func (tx *Tx) Seal(text string) (string, error) {
	if tx.db.Shared() {
		return text, nil
	}
	box, err := tx.sealer()
	if err != nil {
		return "", err
	}
	return sealedMark + base64.RawStdEncoding.EncodeToString(box.Seal(nil, nil, []byte(text), nil)), nil
}

// Unseal undoes [Tx.Seal], and passes any other text through.
func (tx *Tx) Unseal(stored string) (string, error) {
	encoded, sealed := strings.CutPrefix(stored, sealedMark)
	if !sealed {
		return stored, nil
	}
	data, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil || tx.db.Shared() {
		return "", ErrSealLost
	}
	box, err := tx.sealer()
	if err != nil {
		return "", err
	}
	if data, err = box.Open(nil, nil, data, nil); err != nil {
		return "", ErrSealLost
	}
	return string(data), nil
}

// sealer makes the key on first use. Writes run one at a time, so that cannot race.
func (tx *Tx) sealer() (cipher.AEAD, error) {
	path := tx.db.dialect.(sqlite).path + ".seal"
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(secret) == 0 {
		secret = []byte(rand.Text())
		err = os.WriteFile(path, secret, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("keep the sealing key: %w", err)
	}
	key := sha256.Sum256(secret)
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
