package policy

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"earshot/internal/lazy"
)

// A Repo is "owner/name".
type Repo string

// ParseFetch reports whether a request is part of a fetch by git's smart HTTP protocol.
func ParseFetch(method string, p Path, query string) (Repo, bool) {
	if len(p) < 3 || strings.Contains(strings.Join(p, ""), "/") {
		return "", false
	}
	switch method + " " + strings.Join(p[2:], "/") + "?" + query {
	case "POST git-upload-pack?", "GET info/refs?service=git-upload-pack":
		return Repo(p[0] + "/" + strings.TrimSuffix(p[1], ".git")), true
	}
	return "", false
}

// In reports whether the repository is among repos. No list means any.
func (r Repo) In(repos []string) bool {
	return len(repos) == 0 || slices.ContainsFunc(repos, func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(string(r)))
		return ok
	})
}

// IsPush reports whether any server could take a request, by its decoded path,
// as part of a git push, smart or over WebDAV.
func IsPush(method, decodedPath, query string) bool {
	if decoded, err := url.QueryUnescape(query); err == nil {
		query = decoded
	}
	plain := plainPath(decodedPath)
	return strings.HasSuffix(plain, "/git-receive-pack") || strings.Contains(strings.ToLower(query), "service=git-receive-pack") ||
		method != http.MethodGet && method != http.MethodHead && gitFile().MatchString(plain)
}

var (
	gitFile  = lazy.Regexp(`\.git/(refs|objects|info/refs|head)(/|$)`)
	refRoute = lazy.Regexp(gitHubRefRoutes + "|" + gitLabRefRoutes)
)

const (
	gitHubRefRoutes = `/(repos/[^/]+|repositories)/[^/]+/` +
		`(git|contents|merges|merge-upstream|import|pulls/[^/]+/(merge|update-branch)|branches/.+/rename)(/|$)`
	gitLabRefRoutes = `/projects/.+/(repository/((files|branches|tags|submodules|merged_branches|changelog)(/|$)` +
		`|commits(/.+/(cherry_pick|revert))?(\.json)?$)|merge_requests/[^/]+/(merge|rebase)(\.json)?$)`
)

// WritesRefs reports whether a write to this route of GitHub's or GitLab's API
// changes a repository's refs or files.
func WritesRefs(decodedPath string) bool { return refRoute().MatchString(plainPath(decodedPath)) }

// plainPath is a path as the most lenient server reads it.
func plainPath(decodedPath string) string {
	decodedPath, _, _ = strings.Cut(decodedPath, ";")
	return path.Clean("/" + strings.Join(loose(strings.Split(path.Clean(decodedPath), "/")), "/"))
}
