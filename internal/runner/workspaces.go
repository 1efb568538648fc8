package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/runner/workspace"
)

// DefaultWorkspace names the folder of --workspace or [workspace].
const DefaultWorkspace = "default"

// findSources lists the workspaces, the default one first: the flag's folder,
// else that of [workspace], else the first named one, else the current folder.
func findSources(c *config.Config, flag string) ([]workspace.Source, error) {
	var sources []workspace.Source
	for _, name := range slices.Sorted(maps.Keys(c.Workspaces)) {
		source, err := newSource(name, c.Workspaces[name].Path, c.Workspaces[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Where("workspaces."+name+".path", "workspaces."+name), err)
		}
		sources = append(sources, source)
	}
	path := cmp.Or(flag, c.Workspace.Path)
	if path == "" && len(sources) > 0 {
		return sources, nil
	}
	first, err := newSource(DefaultWorkspace, cmp.Or(path, "."), c.Workspace)
	if err != nil && flag == "" && path != "" {
		return nil, fmt.Errorf("%s: %w", c.Where("workspace.path"), err)
	} else if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(sources, func(s workspace.Source) bool { return s.Path == first.Path }); i >= 0 {
		first = sources[i]
		sources = slices.Delete(sources, i, i+1)
	} else if _, taken := c.Workspaces[DefaultWorkspace]; taken {
		return nil, fmt.Errorf("%s: [workspaces.%s] has the name that %s needs; rename that section",
			c.Where("workspaces."+DefaultWorkspace), DefaultWorkspace, first.Path)
	}
	return slices.Insert(sources, 0, first), nil
}

func namesNoFolder(c *config.Config) bool { return c.Workspace.Path == "" && len(c.Workspaces) == 0 }

func newSource(name, path string, section config.Workspace) (workspace.Source, error) {
	resolved, err := realPath(path)
	// What has no real path cannot be found either, so its own error stays.
	if info, _ := os.Stat(resolved); info != nil && !info.IsDir() {
		err = errors.New("it is not a folder")
	}
	if err != nil {
		return workspace.Source{}, fmt.Errorf("the workspace %s cannot be used: %w; "+
			"check --workspace and the paths in the configuration", path, err)
	}
	section.Path = resolved
	return workspace.Source{Name: name, Workspace: section}, nil
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Prepare implements [link.Workspaces].
func (r *Runner) Prepare(ctx context.Context, req link.PrepareRequest) (link.Checkout, error) {
	r.learnSecrets(ctx)
	if source, err := r.workspaces.Source(req.Workspace); err == nil {
		r.confiner.Prewarm(source.Path)
	}
	checkout, err := r.workspaces.Prepare(ctx, req)
	checkout.Machine = r.describeMachine(ctx, checkout.Workspace)
	return checkout, r.refusal(err)
}

// Sync implements [link.Workspaces].
func (r *Runner) Sync(ctx context.Context, req link.SyncRequest) (link.Synced, error) {
	r.learnSecrets(ctx)
	synced, err := r.workspaces.Sync(ctx, req)
	synced.Checkout.Machine = r.describeMachine(ctx, synced.Checkout.Workspace)
	return synced, r.refusal(err)
}

// File implements [link.Workspaces].
func (r *Runner) File(ctx context.Context, req link.FileRequest) (link.FileResult, error) {
	r.learnSecrets(ctx)
	result, err := r.workspaces.File(ctx, req)
	return result, r.refusal(err)
}

// Deliver implements [link.Workspaces].
func (r *Runner) Deliver(ctx context.Context, req link.DeliverRequest) (link.Branch, error) {
	r.learnSecrets(ctx)
	branch, err := r.workspaces.Deliver(ctx, req)
	return branch, r.refusal(err)
}

// Diff implements [link.Workspaces].
func (r *Runner) Diff(ctx context.Context, worker string) (link.Patch, error) {
	r.learnSecrets(ctx)
	patch, err := r.workspaces.Diff(ctx, worker)
	return patch, r.refusal(err)
}

// Apply implements [link.Workspaces].
func (r *Runner) Apply(ctx context.Context, req link.ApplyRequest) (link.Patch, error) {
	r.learnSecrets(ctx)
	patch, err := r.workspaces.Apply(ctx, req)
	return patch, r.refusal(err)
}
