package approvals

import (
	"context"
	"maps"
	"slices"

	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

// tellOfLogins alerts the owner once to each MCP server that needs a login, until a call gets through again.
func (s *session) tellOfLogins(ctx context.Context) error {
	needed, err := s.runner.LoginsNeeded(ctx)
	if err != nil || maps.Equal(needed, s.logins) {
		return err
	}
	err = s.db.Write(ctx, func(tx *store.Tx) error {
		return store.ForEach(slices.Sorted(maps.Keys(needed)), func(server string) error {
			key := "login/" + s.name + "/" + server
			if !needed[server] {
				return outbox.Resolve(tx, outbox.NeedsSetup, key)
			}
			return outbox.TellOwner(tx, outbox.NeedsSetup, key,
				"The MCP server %.40s needs a login. Run `earshot mcp login %.40[1]s` on the machine of the runner %s.", server, s.name)
		})
	})
	if err != nil {
		return err
	}
	s.logins = needed
	return nil
}
