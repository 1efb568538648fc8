package store

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
)

// Fingerprint hashes its parts to a short text that reveals none of them.
func Fingerprint(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:18])
}

// An Occurrence is something that must happen once, and the Trigger that it made.
type Occurrence struct {
	TriggerID string
	// Fingerprint tells a true repeat from another request under the same key.
	Fingerprint string
}

// Occurred looks an occurrence up by a key from [Fingerprint]. Its TriggerID is
// empty if it has not happened.
func Occurred(r Reader, key string) (Occurrence, error) {
	found, err := One(r, func(row Row) (Occurrence, error) {
		var o Occurrence
		err := row.Scan(&o.TriggerID, &o.Fingerprint)
		return o, err
	}, `SELECT trigger_id, fingerprint FROM occurrences WHERE key = $1`, key)
	if errors.Is(err, ErrNoRows) {
		err = nil
	}
	return found, err
}

// MarkOccurred records an occurrence, unless its key is taken.
func MarkOccurred(tx *Tx, key string, o Occurrence) error {
	return tx.Exec(`INSERT INTO occurrences (key, trigger_id, fingerprint) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		key, o.TriggerID, o.Fingerprint)
}
