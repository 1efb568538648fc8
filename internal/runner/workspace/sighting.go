package workspace

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// A span is some work: the commits from Base to Commit.
type span struct {
	Base   string `json:"base"`
	Commit string `json:"commit"`
}

// A sighting is a commit of the user's that the clone was given, and that the remote may lack.
type sighting struct {
	Tip string `json:"tip"`
	// Work is what Workers had delivered by then. If the user has committed some of that, it may still be pushed.
	Work []span `json:"work,omitempty"`
	// Stood says that the clone's HEAD has had the commit in its history.
	Stood bool `json:"stood,omitempty"`
}

func (s *session) sight(tips ...string) {
	work := append(slices.Clone(s.Brought), s.lastWork()...)
	for _, tip := range tips {
		if tip != "" && !s.Plain && !slices.ContainsFunc(s.Sightings, func(seen sighting) bool { return seen.Tip == tip }) {
			s.Sightings = append(s.Sightings, sighting{Tip: tip, Work: work, Stood: tip == s.Start})
		}
	}
}

// lastWork returns the newest work that could go on a branch, and what people have made of it there.
func (s *session) lastWork() []span {
	for _, d := range slices.Backward(s.Deliveries) {
		if d.empty() || d.Commit == "" {
			continue
		}
		if adopted := s.Branches[d.Branch].Commit; adopted != "" && adopted != d.Commit {
			return []span{{d.Base, adopted}, {d.Base, d.Commit}}
		}
		return []span{{d.Base, d.Commit}}
	}
	return nil
}

// sightBranches notes the user's branches that the clone follows, where they are not the remote's.
func (s *session) sightBranches() {
	for _, branch := range append([]string{s.Line, s.Standard}, s.Followed...) {
		if tip := s.refs[headsPrefix+branch]; tip != s.refs[originPrefix+branch] {
			s.sight(tip)
		}
	}
}

// sightForks notes what a Worker's branch, which a person has moved to tip, has gained from the user's other
// branches. One that was made from old, as the Worker left it, is where they went on with the work.
func (s *session) sightForks(ctx context.Context, branch, old, tip string) error {
	filter := []string{headsPrefix}
	if s.user.Resolve(ctx, old) != "" {
		filter = append(filter, "--no-contains="+old)
	}
	heads, err := s.user.Refs(ctx, filter...)
	if err != nil {
		return err
	}
	for _, line := range []string{s.Line, s.Standard} {
		if commit := s.user.Resolve(ctx, headsPrefix+line); commit != "" {
			heads[headsPrefix+line] = commit
		}
	}
	maps.DeleteFunc(heads, func(name, _ string) bool { return isWorkersBranch(strings.TrimPrefix(name, headsPrefix)) })
	// What was committed on the branch belongs to the work, wherever else it has gone since.
	madeThere, err := s.user.Select(ctx, []string{headsPrefix + branch}, "--walk-reflogs", "--extended-regexp",
		"--grep-reflog=^(commit|cherry-pick|revert|am)|Merge made")
	if err != nil {
		return err
	}
	isWork := lineagesOf(madeThere)
	for forks := s.user.Forks(ctx, tip, slices.Collect(maps.Values(heads))); len(forks) > 0; forks = forks[1:] {
		fork, err := s.user.Read(ctx, forks[0])
		if err != nil {
			return err
		}
		if isWork[fork.Lineage()] {
			forks = append(forks, fork.Parents...)
		} else {
			s.sight(fork.Hash)
		}
	}
	return ctx.Err()
}

// notStoodOn returns the sightings that the clone's HEAD has never had under it, one to a line.
func (s *session) notStoodOn() (tips string) {
	for _, seen := range s.Sightings {
		if !seen.Stood {
			tips += seen.Tip + "\n"
		}
	}
	return tips
}

// inherit takes over what another Worker's work may have of the user's.
func (s *session) inherit(ctx context.Context, other *worker) error {
	for _, seen := range other.Sightings {
		if i := slices.IndexFunc(s.Sightings, func(own sighting) bool { return own.Tip == seen.Tip }); i >= 0 {
			s.Sightings[i].Stood = s.Sightings[i].Stood || seen.Stood
			continue
		}
		for _, commit := range seen.commits() {
			if err := s.take(ctx, s.m.sideDir(other.ID), commit); err != nil {
				return err
			}
		}
		s.Sightings = append(s.Sightings, seen)
	}
	return nil
}

func (seen sighting) commits() []string {
	commits := []string{seen.Tip}
	for _, work := range seen.Work {
		commits = append(commits, work.Commit)
	}
	return commits
}
