package jobs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

var errSpecLost = errors.New("its command can no longer be read; start it again")

const fetchWord = "fetch_url "

// Fetches reports whether a job's output is a web page.
func Fetches(job record.Job) bool { return strings.HasPrefix(job.Command, fetchWord) }

// shown is a job's command, or what stands for that of a fetch or a call to an MCP server.
func shown(spec link.JobSpec) string {
	switch use := spec.MCP; {
	case spec.Page != "":
		return fetchWord + spec.Page
	case use == nil:
		return spec.Command
	case use.Tool == "":
		return fmt.Sprintf("mcp %s: find tools %q", use.Server, use.Query)
	default:
		return fmt.Sprintf("mcp %s: call %q %s", use.Server, use.Tool, use.Arguments)
	}
}

func unpackSpec(tx *store.Tx, stored string) (spec link.JobSpec, err error) {
	encoded, err := tx.Unseal(stored)
	if errors.Is(err, store.ErrSealLost) || err == nil && json.Unmarshal([]byte(encoded), &spec) != nil {
		return link.JobSpec{}, errSpecLost
	}
	return spec, err
}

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
