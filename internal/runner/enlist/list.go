package enlist

import (
	"context"

	"earshot/internal/link"
	"earshot/internal/runner"
	"earshot/internal/runner/workspace"
)

// A Workspace is one row of `earshot workspaces`.
type Workspace struct {
	link.Workspace
	Default bool `json:"default"`
	// Path is known only on the runner's own machine, and Runner only to its hub.
	Path   string `json:"path,omitempty"`
	Runner string `json:"runner,omitempty"`
}

// Describe looks at the folders of this machine, of which the first is the default one.
func Describe(ctx context.Context, folders []runner.Folder) (all []Workspace) {
	for i, folder := range folders {
		all = append(all, Workspace{Workspace: workspace.Describe(ctx, folder.Name, folder.Path), Default: i == 0, Path: folder.Path})
	}
	return all
}
