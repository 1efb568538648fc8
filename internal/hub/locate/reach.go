package locate

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strings"

	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// reached returns the repository that an item is in, for work that needs no clone. It has to be one that configuration
// or a workspace names, or that someone trusted has been heard in: a token often reaches many more.
func (hs Hosts) reached(r store.Reader, q Query, item itemName) (Repo, error) {
	wanted, sure := hs.hostOf(q, item)
	if wanted != nil && wanted.isNot(item.server) {
		wanted = nil
	}
	usual, known, err := hs.known(r, q.Workspace)
	name := cmp.Or(item.repo, q.Repo)
	candidates := usual
	if name != "" {
		candidates = slices.DeleteFunc(slices.Clone(known), func(repo Repo) bool { return !repo.answersTo(name) })
	}
	onWanted := slices.DeleteFunc(slices.Clone(candidates), func(repo Repo) bool { return repo.Host != wanted })
	if sure || len(onWanted) > 0 {
		candidates = onWanted
	}
	switch {
	case err != nil:
		return Repo{}, err
	case len(candidates) == 1:
		return candidates[0], nil
	case len(candidates) > 1:
		return Repo{}, record.Invalid("there is no telling which repository is meant; name one of: %s", hs.names(candidates))
	case name == "":
		return Repo{}, record.Invalid("there is no telling which repository is meant; name it, as in owner/repo#12")
	}
	for _, h := range hs {
		heard, err := store.Optional[string](r, `SELECT h.repo FROM threads h WHERE LOWER(h.repo) = LOWER($1) AND h.private_to IN ('', $2)
			AND EXISTS (SELECT 1 FROM triggers t WHERE t.thread_id = h.id AND t.source = $3 AND NOT t.outside) LIMIT 1`,
			record.Storable(name), q.Viewer, h.Source)
		if err != nil || heard != "" && (!sure || h == wanted) {
			return Repo{h, heard}, err
		}
	}
	return Repo{}, record.Forbidden("%s is not a repository that Earshot is set up for (%s); a person can add it to the configuration",
		record.Line(name, 100), cmp.Or(hs.names(known), "there is none"))
}

// isNot reports whether a server is the public service, and the host an instance of one's own. A bare address could be either.
func (h *Host) isNot(server string) bool {
	return strings.EqualFold(server, h.Source+".com") && !strings.EqualFold(server, h.Server) && net.ParseIP(h.Server) == nil
}

func (repo Repo) answersTo(name string) bool {
	return strings.EqualFold(repo.Name, name) || strings.EqualFold(path.Base(repo.Name), name)
}

// Usual returns the repositories that can be meant when none is named: a workspace's own, or else all that are at home here.
func (hs Hosts) Usual(r store.Reader, workspace string) ([]Repo, error) {
	usual, _, err := hs.known(r, workspace)
	return usual, err
}

// known returns the usual repositories, and those together with every other remote of any workspace.
func (hs Hosts) known(r store.Reader, workspace string) (usual, all []Repo, _ error) {
	add := func(to *[]Repo, repo Repo) {
		same := func(has Repo) bool { return has.Host == repo.Host && strings.EqualFold(has.Name, repo.Name) }
		if repo.Host != nil && !slices.ContainsFunc(*to, same) {
			*to = append(*to, repo)
		}
	}
	connected, err := runners.List(r)
	if err != nil {
		return nil, nil, err
	}
	var own []Repo
	for _, runner := range connected {
		for _, w := range runner.Workspaces {
			for i, remote := range hs.repos(w.Origins()) {
				if add(&all, remote); i == 0 {
					add(&usual, remote)
				}
				if i == 0 && (runners.Place{Runner: runner.Name, Workspace: w.Name}).IsNamed(workspace) {
					add(&own, remote)
				}
			}
		}
	}
	for _, h := range hs {
		for _, name := range h.Repos {
			add(&all, Repo{h, name})
			add(&usual, Repo{h, name})
		}
	}
	if len(own) > 0 {
		return own, all, nil
	}
	return usual, all, nil
}

// Label is what a model can name a repository by.
func (hs Hosts) Label(repo Repo) string {
	if len(hs) > 1 {
		return repo.Host.Source + ":" + repo.Name
	}
	return repo.Name
}

func (hs Hosts) names(repos []Repo) string {
	var names []string
	for _, repo := range repos {
		names = append(names, hs.Label(repo))
	}
	return record.Line(strings.Join(names, ", "), 500)
}
