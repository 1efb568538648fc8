package jobs

import (
	"cmp"

	"earshot/internal/hub/store"
)

// fingerprint covers what the caller chose, and not what the hub added. Beside
// the redacted command it would let a weak key be guessed, so it is stored sealed
// whenever the command is.
func (req Request) fingerprint() string {
	return store.Fingerprint(shown(req.Spec), req.Spec.Name, store.Fingerprint(req.Spec.Args...), req.Spec.Timeout.String(),
		store.Fingerprint(req.DependsOn...), req.CallbackURL, req.Workspace)
}

// label is the job's command as people see it, before redaction.
func (req Request) label() string { return cmp.Or(req.Label, shown(req.Spec)) }

// made reports whether a job came from the same request. Without the key to its
// fingerprint, the redacted command has to do.
func (req Request) made(tx *store.Tx, id string) (bool, error) {
	var fingerprint, command string
	err := store.Scan(tx, []any{&fingerprint, &command}, `SELECT fingerprint, command FROM jobs WHERE id = $1`, id)
	if err != nil {
		return false, err
	}
	if fingerprint, err = tx.Unseal(fingerprint); store.Unopened(err) {
		return command == tx.Redact(req.label()), nil
	}
	return fingerprint == req.fingerprint(), err
}
