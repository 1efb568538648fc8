package store

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"strings"
)

// A mark opens a sealed text, and gives its format's version. The second has the
// ID of its key next. The first was always sealed with the key in the hub's file.
const (
	firstSealMark = "sealed1:"
	sealMark      = "sealed2:"
)

// SealedForGood is a sealed text that nothing opens.
const SealedForGood = sealMark + ":"

// Why a sealed text cannot be opened.
var (
	// ErrSealLost means that its key is gone, as after a restore.
	ErrSealLost = errors.New("the key that sealed it is gone")
	// ErrSealElsewhere means that another hub has its key, and shares it once it runs.
	ErrSealElsewhere = errors.New("only another hub has the key that sealed it")
)

// Sealed reports whether a text is one of [Tx.Seal].
func Sealed(stored string) bool {
	return strings.HasPrefix(stored, sealMark) || strings.HasPrefix(stored, firstSealMark)
}

// Unopened reports whether an error of [DB.Unseal] is for want of the key.
func Unopened(err error) bool { return errors.Is(err, ErrSealLost) || errors.Is(err, ErrSealElsewhere) }

// Seal is for the rare text that holds a secret and must be kept as it is. Its
// key is never in the database, so no page, log or backup of that shows the text.
func (tx *Tx) Seal(text string) (string, error) {
	own, err := tx.ownKeys()
	if err != nil {
		return "", err
	}
	box, err := sealer(own[0].secret)
	if err != nil {
		return "", err
	}
	return sealMark + own[0].ID + ":" + base64.RawStdEncoding.EncodeToString(box.Seal(nil, nil, []byte(text), nil)), nil
}

// Unseal is [DB.Unseal] within a write.
func (tx *Tx) Unseal(stored string) (string, error) { return tx.db.Unseal(tx, stored) }

// Unseal undoes [Tx.Seal], and passes any other text through.
func (db *DB) Unseal(r Reader, stored string) (string, error) {
	if !Sealed(stored) {
		return stored, nil
	}
	own, err := db.keys.read()
	if err != nil {
		return "", err
	}
	if len(own) == 0 {
		return "", ErrSealLost
	}
	id, encoded, _ := strings.Cut(stored[len(sealMark):], ":")
	if rest, first := strings.CutPrefix(stored, firstSealMark); first {
		id, encoded = own[len(own)-1].ID, rest
	}
	secret, err := db.findKey(r, own, id)
	if err != nil {
		return "", err
	}
	box, err := sealer(secret)
	if err != nil {
		return "", err
	}
	data, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil {
		return "", ErrSealLost
	}
	if data, err = box.Open(nil, nil, data, nil); err != nil {
		return "", ErrSealLost
	}
	return string(data), nil
}

func sealer(secret [32]byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
