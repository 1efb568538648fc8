package jobs

import (
	"encoding/json"
	"errors"
	"fmt"

	"earshot/internal/hub/store"
	"earshot/internal/link"
)

var errSpecLost = errors.New("its command can no longer be read; start it again")

// shown is a job's command, or what stands for that of a call to an MCP server.
func shown(spec link.JobSpec) string {
	switch use := spec.MCP; {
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
