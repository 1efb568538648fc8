package store

import (
	"crypto/sha256"
	"encoding/base64"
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
func Occurred(r Reader, key string) (o Occurrence, err error) {
	err = Scan(r, []any{&o.TriggerID, &o.Fingerprint}, `SELECT trigger_id, fingerprint FROM occurrences WHERE key = $1`, key)
	return o, err
}

// MarkOccurred records an occurrence, unless its key is taken.
func MarkOccurred(tx *Tx, key string, o Occurrence) error {
	return tx.Exec(`INSERT INTO occurrences (key, trigger_id, fingerprint) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		key, o.TriggerID, o.Fingerprint)
}

// UnmarkOccurred lets something happen again, and returns the Trigger that it had made, or "".
func UnmarkOccurred(tx *Tx, key string) (string, error) {
	return Optional[string](tx, `DELETE FROM occurrences WHERE key = $1 RETURNING trigger_id`, key)
}
