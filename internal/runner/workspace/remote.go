package workspace

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"earshot/internal/link"
)

// fetchLimit is how long a fetch from a remote may take.
const fetchLimit = 2 * time.Minute

type remote struct{ name, repo string }

// remotes returns those that name a repository on a server.
func remotes(ctx context.Context, g git) []remote {
	// This fails when there are none.
	entries, _ := g.list(ctx, "config", "-z", "--get-regexp", `^remote\..*\.url$`)
	var found []remote
	for _, entry := range entries {
		key, address, _ := strings.Cut(entry, "\n")
		if repo := repoName(address); repo != "" {
			found = append(found, remote{strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url"), repo})
		}
	}
	return found
}

func repoNames(remotes []remote) []string {
	names := []string{}
	for _, r := range remotes {
		if !slices.Contains(names, r.repo) {
			names = append(names, r.repo)
		}
	}
	return names
}

// repoName returns the "owner/name" in a remote's address, with any subgroups,
// or "" for a local path.
func repoName(address string) string {
	var path string
	if strings.Contains(address, "://") {
		if parsed, err := url.Parse(address); err == nil && parsed.Scheme != "file" {
			path = parsed.Path
		}
	} else if host, rest, ok := strings.Cut(address, ":"); ok && !strings.Contains(host, "/") {
		path = rest
	}
	if path = strings.TrimSuffix(strings.Trim(path, "/"), ".git"); strings.Contains(path, "/") {
		return path
	}
	return ""
}

// obtain returns the full hash of the commit that a request names, fetching it
// if need be. The fetch moves none of the user's refs.
func obtain(ctx context.Context, g git, req link.PrepareRequest) (string, error) {
	if len(req.Commit) < 4 || len(req.Commit) > 64 || strings.Trim(req.Commit, "0123456789abcdefABCDEF") != "" {
		return "", errors.New("it is not a commit hash")
	}
	if hash := g.commit(ctx, req.Commit); hash != "" {
		return hash, nil
	}
	all := remotes(ctx, g)
	i := slices.IndexFunc(all, func(r remote) bool { return strings.EqualFold(r.repo, req.Repo) })
	if i < 0 {
		return "", errors.New("the workspace lacks it, and has no remote for its repository")
	}
	// The hash itself still works on most servers after the ref has moved on.
	wanted := []string{req.Commit}
	if !strings.HasPrefix(req.Ref, "-") && !strings.HasPrefix(req.Ref, "+") &&
		g.run(ctx, "check-ref-format", "--allow-onelevel", req.Ref) == nil {
		wanted = []string{req.Ref, req.Commit}
	}
	limited, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	var err error
	for _, name := range wanted {
		err = g.fetch(limited, "--no-tags", "--refmap=", "--", all[i].name, name)
		if hash := g.commit(ctx, req.Commit); hash != "" {
			return hash, nil
		}
	}
	switch {
	case limited.Err() != nil:
		return "", fmt.Errorf("fetching from %s took over %s", all[i].name, fetchLimit)
	case err == nil:
		return "", fmt.Errorf("%s does not have it", all[i].name)
	}
	return "", err
}
