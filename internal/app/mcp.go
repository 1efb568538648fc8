package app

import (
	"context"
	"maps"
	"slices"

	"earshot/internal/hub/access"
	"earshot/internal/hub/mcp"
)

func (h *Hub) wireMCP(context.Context) error {
	server := mcp.New(mcp.Options{DB: h.db, Intake: h.intake, API: h.api, Profiles: slices.Sorted(maps.Keys(h.Config.Workers))})
	h.api.Mount("/mcp", server, access.Read, access.Send, access.Jobs)
	return nil
}
