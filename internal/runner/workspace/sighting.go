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
}

func (s *session) hasSighted(tip string) bool {
	return slices.ContainsFunc(s.Sightings, func(seen sighting) bool { return seen.Tip == tip })
}

func (s *session) sight(tips ...string) {
	work := append(slices.Clone(s.Brought), s.lastWork()...)
	for _, tip := range tips {
		if tip != "" && !s.Plain && !s.hasSighted(tip) {
			s.Sightings = append(s.Sightings, sighting{tip, work})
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

// sightForks notes what a Worker's branch, which a person has moved to tip, has gained from the user's other branches.
func (s *session) sightForks(ctx context.Context, branch, tip string) error {
	heads, err := s.user.Refs(ctx, headsPrefix)
	if err != nil {
		return err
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
		commits, err := s.user.Select(ctx, forks[:1], "-1")
		if err != nil {
			return err
		}
		if isWork[commits[0].Lineage()] {
			forks = append(forks, commits[0].Parents...)
		} else {
			s.sight(forks[0])
		}
	}
	return ctx.Err()
}

// inherit takes over what another Worker's work may have of the user's.
func (s *session) inherit(ctx context.Context, other *worker) error {
	for _, seen := range other.Sightings {
		if s.hasSighted(seen.Tip) {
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
