package jobs

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/link"
)

// Verbatim is what a job's row keeps of its request without redaction.
type Verbatim struct{ Spec, Fingerprint, CallbackURL string }

// Seal seals whatever would give a secret away. The command is the redacted one,
// whose markers show what an earlier scrubber knew.
func (v *Verbatim) Seal(tx *store.Tx, command string) error {
	holdsSecret := func(text string) bool { return tx.Redact(text) != text }
	var spec link.JobSpec
	_ = json.Unmarshal([]byte(v.Spec), &spec) // it may be gone, or sealed already
	inCommand := strings.Contains(command, "[redacted:") || holdsSecret(shown(spec)) || slices.ContainsFunc(spec.Args, holdsSecret)
	inURL := holdsSecret(v.CallbackURL)
	for text, secret := range map[*string]bool{&v.Spec: inCommand, &v.CallbackURL: inURL, &v.Fingerprint: inCommand || inURL} {
		if !secret || *text == "" || store.Sealed(*text) {
			continue
		}
		sealed, err := tx.Seal(*text)
		if err != nil {
			return err
		}
		*text = sealed
	}
	return nil
}

// endedSealed is the setting which says that no ended job has a telling fingerprint.
const endedSealed = "jobs sealed"

// SealStored seals what is still in clear: the rows of an earlier release, and
// those whose secret the scrubber has learnt since.
func SealStored(ctx context.Context, db *store.DB) error {
	r := db.Read(ctx)
	done, err := store.Setting(r, endedSealed)
	if err != nil {
		return err
	}
	query := `SELECT id FROM jobs WHERE ended IS NULL AND (spec <> '' OR callback_url <> '')`
	if done == "" {
		query += ` OR command LIKE '%[redacted:%' AND fingerprint NOT LIKE 'sealed_:%'`
	}
	ids, err := store.Column[string](r, query)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(ids, 50) {
		err := db.Write(ctx, func(tx *store.Tx) error {
			return store.ForEach(batch, func(id string) error { return sealRow(tx, id, db.Shared()) })
		})
		if err != nil {
			return err
		}
	}
	if done != "" {
		return nil
	}
	return db.Write(ctx, func(tx *store.Tx) error { return store.SaveSetting(tx, endedSealed, "yes") })
}

func sealRow(tx *store.Tx, id string, shared bool) error {
	var before Verbatim
	var command string
	err := store.Scan(tx, []any{&before.Spec, &before.Fingerprint, &before.CallbackURL, &command},
		`SELECT spec, fingerprint, callback_url, command FROM jobs WHERE id = $1`, id)
	if err != nil {
		return err
	}
	after := before
	// What this hub sealed while it was alone is sealed anew, with the key that it shares.
	for _, text := range []*string{&after.Spec, &after.CallbackURL} {
		if opened, err := tx.Unseal(*text); shared && err == nil && opened != *text {
			if *text, err = tx.Seal(opened); err != nil {
				return err
			}
		}
	}
	if err := after.Seal(tx, command); err != nil || after == before {
		return err
	}
	return tx.Exec(`UPDATE jobs SET spec = $2, fingerprint = $3, callback_url = $4, command = $5 WHERE id = $1`,
		id, after.Spec, after.Fingerprint, after.CallbackURL, tx.Redact(command))
}
