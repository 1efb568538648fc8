// Package runners knows which runners exist and how to reach them.
//
// [Registry.Admit] is called with each runner that connects, in this process or
// over the network. The hub that holds its lease runs its sessions, and other
// hubs reach it through the database. What a runner last said of itself is
// stored, so the hub can plan work for one that is away.
package runners

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Runner is what is known of one runner.
type Runner struct {
	link.Info
	Connected bool      `json:"connected"`
	Seen      time.Time `json:"seen"`
}

const selectRunners = `SELECT ` + isConnected + `, seen, info FROM runners `

func scan(row store.Row) (Runner, error) {
	var r Runner
	var info []byte
	if err := row.Scan(&r.Connected, store.Time(&r.Seen), &info); err != nil {
		return r, err
	}
	return r, json.Unmarshal(info, &r.Info)
}

// List returns every runner that has ever connected: those connected now first,
// then by priority.
func List(r store.Reader) ([]Runner, error) {
	all, err := store.All(r, scan, selectRunners+`ORDER BY name`)
	slices.SortStableFunc(all, func(a, b Runner) int {
		switch {
		case a.Connected == b.Connected:
			return cmp.Compare(b.Priority, a.Priority)
		case a.Connected:
			return -1
		}
		return 1
	})
	return all, err
}

// Named returns one runner.
func Named(r store.Reader, name string) (Runner, error) {
	return store.One(r, scan, selectRunners+`WHERE name = $1`, name)
}

// A Place is one workspace on one runner.
type Place struct{ Runner, Workspace string }

// PlaceOf returns where a Worker works.
func PlaceOf(w record.Worker) Place { return Place{w.Runner, w.Workspace} }

// String is its full name.
func (p Place) String() string { return p.Runner + "/" + p.Workspace }

// IsNamed reports whether a name is its full one, or its workspace's alone.
func (p Place) IsNamed(name string) bool { return name == p.Workspace || name == p.String() }

// Pick chooses where work is done: in the workspace with that name if one is
// given, else in one that has the repository, else in the default one. It
// returns [link.ErrAway] until some runner has connected.
func Pick(r store.Reader, workspace, repo string) (Place, error) {
	return PickOn(r, workspace, repo, link.CodeHost{})
}

// PickOn is [Pick] for a repository whose host is known.
func PickOn(r store.Reader, workspace, repo string, host link.CodeHost) (Place, error) {
	all, err := List(r)
	if err != nil {
		return Place{}, err
	}
	var places []Place
	var names []string
	best, bestFit := 0, link.OtherRepo
	for _, runner := range all {
		for _, w := range runner.Workspaces {
			place := Place{runner.Name, w.Name}
			if place.IsNamed(workspace) {
				return place, nil
			}
			for _, origin := range w.Origins() {
				if fit := origin.Fit(repo, host); fit > bestFit {
					best, bestFit = len(places), fit
				}
			}
			places, names = append(places, place), append(names, place.String())
		}
	}
	switch {
	case len(places) == 0:
		return Place{}, fmt.Errorf("no runner has connected yet: %w", link.ErrAway)
	case workspace != "":
		return Place{}, record.Invalid("there is no workspace %q; choose one of: %s", workspace, strings.Join(names, ", "))
	}
	return places[best], nil
}

// HostOf returns the code host that a Thread is on, if it is on one.
func HostOf(thread record.Thread) (host link.CodeHost) {
	if thread.Repo != "" {
		host.Name, _, _ = strings.Cut(thread.Key, ":")
	}
	return host
}

// IsAway is SQL that holds if the runner that a column names is not connected.
// An empty name stands for any runner.
func IsAway(column string) string {
	return `NOT EXISTS (SELECT 1 FROM runners r WHERE ` + column + ` IN ('', r.name) AND ` + isConnected + `)`
}

// IsLongAway is [IsAway] after ten seconds, so that a link that is merely dialled again bothers nobody.
func IsLongAway(column string) string {
	return IsAway(column) + ` AND NOT EXISTS (SELECT 1 FROM runners r WHERE r.name = ` + column + ` AND r.seen > now_ms() - 10000)`
}

// Awaited says that something waits for a runner, or for any if there is no name.
func Awaited(name string) string {
	if name == "" {
		return "waiting for a runner to connect"
	}
	return fmt.Sprintf("waiting for the runner %q, which is away", name)
}
