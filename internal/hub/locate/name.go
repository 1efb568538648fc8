package locate

import (
	"net/url"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/lazy"
)

// A Name is as much as a text says of an issue, a pull request or a repository.
type Name struct {
	channel.Ref
	// Server is that of a URL, or the name of a channel.
	Server string
}

// ParseItem reads the name of an issue or a pull request, or its Thread's key. It looks nothing up.
func ParseItem(text string) (Name, bool) {
	item, ok := parseItem(text)
	name := Name{channel.Ref{Repo: item.repo, Number: item.number}, item.server}
	if item.pull {
		name.Sort = channel.SortPull
	} else if item.issue {
		name.Sort = channel.SortIssue
	}
	return name, ok
}

var repoName = lazy.Regexp(`^\w[\w.+-]*(/[\w.+-]+)*$`)

// ParseRepo reads "acme/app", "gitlab:acme/app" or a URL. It looks nothing up.
func ParseRepo(text string) (name Name, ok bool) {
	name.Repo = strings.TrimSpace(text)
	if address, err := url.Parse(name.Repo); err == nil && address.Host != "" {
		path, _, _ := strings.Cut(address.Path, "/-/")
		name.Server, name.Repo = address.Hostname(), strings.TrimSuffix(strings.Trim(path, "/"), ".git")
	} else if source, repo, ok := strings.Cut(name.Repo, ":"); ok {
		name.Server, name.Repo = source, repo
	}
	return name, len(name.Repo) <= maxName && repoName().MatchString(name.Repo)
}

// Serving returns the host of a repository: the one whose channel is named, if one is.
func (hs Hosts) Serving(source, repo string) *Host {
	if source != "" {
		return hs.Named(source)
	}
	return hs.serving("", repo)
}
