package runners

import (
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Repos returns the "owner/name" of each remote of a workspace.
func Repos(r store.Reader, place Place) ([]string, error) {
	runner, err := Named(r, place.Runner)
	for _, w := range runner.Workspaces {
		if w.Name == place.Workspace {
			return w.Repos, err
		}
	}
	return nil, err
}

// OnlyElsewhere reports whether a workspace, named as for [Pick], lacks a repository that another has.
func OnlyElsewhere(r store.Reader, workspace, repo string) (elsewhere bool, _ error) {
	all, err := List(r)
	for _, runner := range all {
		for _, w := range runner.Workspaces {
			if !record.HasName(w.Repos, repo) {
				continue
			}
			if (Place{runner.Name, w.Name}).IsNamed(workspace) {
				return false, err
			}
			elsewhere = true
		}
	}
	return elsewhere, err
}
