package policy

import (
	"net/url"
	"path"
	"slices"
	"strings"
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

// IsPush reports whether any server could take a request as part of a push.
func IsPush(p Path, query string) bool {
	if decoded, err := url.QueryUnescape(query); err == nil {
		query = decoded
	}
	p = loose(p)
	return len(p) > 0 && path.Base(p[len(p)-1]) == "git-receive-pack" || strings.Contains(strings.ToLower(query), "service=git-receive-pack")
}
