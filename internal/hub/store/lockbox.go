package store

import (
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/hex"
	"fmt"
)

// A Lockbox opens what anyone who knows its ID has encrypted for it, so that two
// hubs can pass a secret through the database.
type Lockbox struct {
	// ID is its public key.
	ID      string
	private hpke.PrivateKey
}

// NewLockbox returns the one that belongs to a secret of 32 bytes.
func NewLockbox(secret [32]byte) (Lockbox, error) {
	private, err := hpke.DHKEM(ecdh.X25519()).DeriveKeyPair(secret[:])
	if err != nil {
		return Lockbox{}, err
	}
	return Lockbox{hex.EncodeToString(private.PublicKey().Bytes()), private}, nil
}

// LockFor encrypts data for the [Lockbox] with this ID.
func LockFor(id string, data []byte) ([]byte, error) {
	encoded, _ := hex.DecodeString(id) // what is left of a bad one is no key
	public, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(encoded)
	if err != nil {
		return nil, fmt.Errorf("another hub has no usable key, and may be older: %w", err)
	}
	return hpke.Seal(public, hpke.HKDFSHA256(), hpke.AES256GCM(), nil, data)
}

// Open undoes [LockFor].
func (b Lockbox) Open(data []byte) ([]byte, error) {
	return hpke.Open(b.private, hpke.HKDFSHA256(), hpke.AES256GCM(), nil, data)
}
