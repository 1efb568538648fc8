package locate

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Host is a code host on which pull requests are looked up and opened.
type Host struct {
	Intake *intake.Intake
	// Source is the name of the Forge's channel.
	Source string
	Forge  channel.Forge
	channel.Site
}

// Link is how a runner is told of the host, which may be nil.
func (h *Host) Link() link.CodeHost {
	if h == nil {
		return link.CodeHost{}
	}
	return link.CodeHost{Name: h.Source, Server: h.Server}
}

// Hosts are the code hosts that the hub has a token for. Its methods give a nil [Host] for what is on none of them.
type Hosts []*Host

// A Repo is a repository on a host. Two hosts can each have one of the same Name.
type Repo struct {
	Host *Host
	Name string
}

func (hs Hosts) first(fits func(*Host) bool) *Host {
	if i := slices.IndexFunc(hs, fits); i >= 0 {
		return hs[i]
	}
	return nil
}

// Named returns the host whose channel has this name.
func (hs Hosts) Named(source string) *Host {
	return hs.first(func(h *Host) bool { return h.Source == source })
}

func (hs Hosts) merging() *Host { return hs.first(func(h *Host) bool { return h.MergeRequests }) }

// OfThread returns the host that a Thread is on.
func (hs Hosts) OfThread(thread record.Thread) *Host { return hs.Named(runners.HostOf(thread).Name) }

// serving returns the host of a repository at a server. A server's name that says nothing leaves it to the repository's.
func (hs Hosts) serving(server, repo string) *Host {
	server = strings.ToLower(server)
	if h := hs.first(func(h *Host) bool { return server != "" && h.Server == server }); h != nil {
		return h
	} else if source := (link.Origin{Server: server}).Brand(); source != "" {
		return hs.Named(source)
	}
	nested := strings.Count(repo, "/") > 1
	listing := hs.first(func(h *Host) bool { return record.HasName(h.Repos, repo) })
	return cmp.Or(listing, hs.first(func(h *Host) bool { return h.MergeRequests || !nested }))
}

// Remotes returns a workspace's repositories: first those that a host prefers, and last those on no host.
func (hs Hosts) Remotes(r store.Reader, place runners.Place) ([]Repo, error) {
	origins, err := originsOf(r, place)
	return hs.repos(origins), err
}

func originsOf(r store.Reader, place runners.Place) ([]link.Origin, error) {
	runner, err := runners.Named(r, place.Runner)
	if i := slices.IndexFunc(runner.Workspaces, func(w link.Workspace) bool { return w.Name == place.Workspace }); i >= 0 {
		return runner.Workspaces[i].Origins(), err
	}
	return nil, err
}

func (hs Hosts) repos(origins []link.Origin) (repos []Repo) {
	for _, origin := range origins {
		repos = append(repos, Repo{hs.serving(origin.Server, origin.Repo), origin.Repo})
	}
	slices.SortStableFunc(repos, func(a, b Repo) int { return a.rank() - b.rank() })
	return repos
}

func (repo Repo) rank() int {
	switch {
	case repo.Host == nil:
		return 2
	case record.HasName(repo.Host.Repos, repo.Name):
		return 0
	}
	return 1
}

// Repo returns the repository that q names, as "acme/app", "gitlab:acme/app" or a URL. With no name it is the one where
// q was asked. Its Name is empty if there is no telling.
func (hs Hosts) Repo(r store.Reader, q Query) (Repo, error) {
	name, _ := ParseRepo(q.Name) // One that is malformed is no remote's.
	return hs.repoOf(r, q, itemName{server: name.Server, repo: name.Repo})
}

// repoOf returns the repository that an item is in.
func (hs Hosts) repoOf(r store.Reader, q Query, item itemName) (Repo, error) {
	if q.NoClone {
		return hs.reached(r, q, item)
	}
	name := cmp.Or(item.repo, q.Repo)
	wanted, sure := hs.hostOf(q, item)
	guess := Repo{wanted, name}
	if !sure && wanted == nil {
		guess.Host = hs.serving("", name)
	}
	place, err := runners.PickOn(r, q.Workspace, name, wanted.Link())
	if errors.Is(err, link.ErrAway) {
		return guess, nil
	} else if err != nil {
		return Repo{}, err
	}
	origins, err := originsOf(r, place)
	if err != nil || len(origins) == 0 {
		return guess, err
	}
	remotes := hs.repos(origins)
	var names []string
	for _, remote := range remotes {
		names = append(names, remote.Name)
	}
	switch {
	case record.HasName(names, name) && hs.elsewhere(origins, item, wanted):
		return Repo{}, record.Invalid("%s on %s is no remote of a workspace, though one of that name on another host is; tell the person",
			name, record.Line(item.server, 100))
	case record.HasName(names, name) && sure:
		return guess, nil
	case record.HasName(names, name):
		return Repo{prefer(remotes, wanted, name).Host, name}, nil
	case item.repo != "":
		return Repo{}, record.Invalid("%s is no remote of the workspace %s, which has %s; name one of those, or tell the person",
			record.Line(name, 100), place.Workspace, strings.Join(names, ", "))
	case q.Workspace == "" && q.Repo != "":
		return Repo{}, record.Invalid("no workspace has %s; name the pull request as owner/repo#12, or tell the person", q.Repo)
	}
	return prefer(remotes, wanted, ""), nil
}

// elsewhere reports whether an item's name gives a server, and the workspace's repository of that name is known to be on another.
func (hs Hosts) elsewhere(origins []link.Origin, item itemName, wanted *Host) bool {
	server := strings.ToLower(item.server)
	return server != "" && wanted != nil && !slices.ContainsFunc(origins, func(o link.Origin) bool {
		if o.Server == wanted.Server {
			// One's own instance is not the public service.
			return strings.EqualFold(o.Repo, item.repo) && (server == o.Server || server != wanted.Source+".com")
		}
		return o.Fit(item.repo, wanted.Link()) >= link.SameName && hs.first(func(h *Host) bool { return h.Server == o.Server }) == nil
	})
}

// hostOf returns the host that an item's name points to, or else the one where it was used. sure says that it can be no other.
func (hs Hosts) hostOf(q Query, item itemName) (host *Host, sure bool) {
	here := q.Repo != "" && (item.repo == "" || strings.EqualFold(item.repo, q.Repo))
	merging := hs.merging()
	switch {
	case item.server != "" && item.merge:
		return merging, true
	case item.server != "":
		return hs.serving(item.server, item.repo), true
	case item.merge && merging != nil:
		return merging, false
	case here && q.Source != "":
		return hs.Named(q.Source), true
	}
	return nil, false
}

// prefer returns the first remote with a name, if one is given, and of those the first on a host, if there is one.
func prefer(remotes []Repo, host *Host, name string) Repo {
	remotes = slices.DeleteFunc(remotes, func(repo Repo) bool { return name != "" && !strings.EqualFold(repo.Name, name) })
	return remotes[max(0, slices.IndexFunc(remotes, func(repo Repo) bool { return host != nil && repo.Host == host }))]
}
