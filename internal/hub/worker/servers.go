package worker

import (
	"context"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
)

// serversPatience keeps a link that has died unnoticed from holding up a step.
const serversPatience = 5 * time.Second

// findServers returns the MCP servers that a Worker may use. The runner's last
// answer is stored, so that the Worker's tools stay the same while it is away.
func findServers(ctx context.Context, ws *workspace.Workspace) ([]string, error) {
	key := "mcp_servers:" + ws.Worker.Runner
	stored, err := store.Setting(ws.DB.Read(ctx), key)
	if err != nil {
		return nil, err
	}
	patience, cancel := context.WithTimeout(ctx, serversPatience)
	defer cancel()
	names, failed := workspace.Call(patience, ws, func(runner link.Runner) ([]string, error) { return runner.MCPServers(patience) })
	if failed == nil && strings.Join(names, " ") != stored {
		stored = strings.Join(names, " ")
		err = ws.DB.Write(ctx, func(tx *store.Tx) error { return store.SaveSetting(tx, key, stored) })
	}
	return slices.DeleteFunc(strings.Fields(stored), func(name string) bool { return !ws.Profile.MayUse(name) }), err
}
