package workspace

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"earshot/internal/runner/git"
)

// A withholding knows the commits that are no part of the work, and so stay out of a push:
// those that the user has not pushed, and those under the work that its base branch lacks.
type withholding struct {
	repo git.Repo
	// commits has them oldest first, and versions by their lineage.
	commits  []withheld
	versions map[string][]withheld
	// beneath has those that are withheld only as they are. A copy of one is a backport.
	beneath map[string]bool
	// reworked has the lineage of each commit of the work's that the user has amended in a branch of theirs.
	reworked map[string]bool
	// delivered has the work from before those commits, oldest first.
	delivered []git.Commit
	// work has the same by lineage, in each version, and read the spans that it came from.
	work map[string][]git.Commit
	read map[span]bool
	own  map[string]bool
	// met has the lineage of each commit that the work has, or has had.
	met map[string]bool
}

type withheld struct {
	git.Commit
	sighting
	// earlier has the delivered commits that it may contain, oldest first.
	earlier []git.Commit
}

func (p *publication) findWithheld(ctx context.Context, work string) (*withholding, error) {
	w := &withholding{
		repo: p.side, own: p.Own, reworked: map[string]bool{}, read: map[span]bool{}, met: map[string]bool{},
		versions: map[string][]withheld{}, work: map[string][]git.Commit{},
	}
	public := added(added(nil, p.baseTip), p.tip)
	for _, name := range slices.Sorted(maps.Keys(p.refs)) {
		if strings.HasPrefix(name, originPrefix) && p.remote == p.Remote {
			public = append(public, p.refs[name])
		}
	}
	var beneath []string
	for _, line := range added(added([]string{p.Start}, p.refs[headsPrefix+p.Line]), p.refs[originPrefix+p.Line]) {
		for _, fork := range p.side.Forks(ctx, line, public) {
			if err := w.add(ctx, sighting{Tip: fork, Stood: true}, p.baseTip, p.tip, p.refs[originPrefix+p.Standard]); err != nil {
				return nil, err
			}
			beneath = append(beneath, p.side.Forks(ctx, work, []string{fork})...)
		}
	}
	for _, seen := range p.Sightings {
		if err := w.add(ctx, seen, public...); err != nil {
			return nil, err
		}
		public = append(public, seen.Tip)
	}
	commits, err := p.side.Select(ctx, append(git.Not(p.baseTip, p.tip), beneath...))
	w.beneath = setOf(append(hashesOf(commits), p.Snapshot))
	return w, err
}

// add withholds the history of a sighting, but for that of the known commits and for what Workers have delivered.
func (w *withholding) add(ctx context.Context, seen sighting, known ...string) error {
	commits, err := w.repo.Log(ctx, seen.Tip, known...)
	if err != nil {
		return err
	}
	for _, work := range seen.Work {
		if err := w.readSpan(ctx, work); err != nil {
			return err
		}
	}
	earlier := slices.Clone(w.delivered)
	for _, c := range commits {
		lineage, one := c.Lineage(), withheld{c, seen, earlier}
		versions := w.versions[lineage]
		if w.isAnyOf(ctx, c, w.work[lineage]) || slices.Contains(hashesOf(commitsOf(versions)), c.Hash) {
			continue
		}
		if versions != nil { // a rebase has given it no more of the work than it had
			one.Work = versions[0].Work
		}
		w.commits, w.versions[lineage], w.reworked[lineage] = append(w.commits, one), append(versions, one), w.work[lineage] != nil
	}
	return nil
}

func (w *withholding) readSpan(ctx context.Context, work span) error {
	if w.read[work] {
		return nil
	}
	w.read[work] = true
	commits, err := w.repo.Log(ctx, work.Commit, work.Base)
	maps.Copy(w.met, lineagesOf(commits))
	merged := slices.ContainsFunc(commits, isMerge)
	commits = slices.DeleteFunc(commits, func(c git.Commit) bool { return w.versions[c.Lineage()] != nil && !w.reworked[c.Lineage()] })
	for _, c := range commits {
		w.work[c.Lineage()] = append(w.work[c.Lineage()], c)
	}
	if merged && len(commits) > 0 {
		all := squashed(commits, work.Base)
		all.Hash, all.Tree = "", work.Commit
		w.own[all.Lineage()] = w.own[all.Lineage()] || w.work[all.Lineage()] == nil // no person has made it
		commits = []git.Commit{all}
	}
	again := lineagesOf(commits)
	w.delivered = append(slices.DeleteFunc(w.delivered, func(c git.Commit) bool { return again[c.Lineage()] }), commits...)
	return err
}

func commitsOf(versions []withheld) (commits []git.Commit) {
	for _, version := range versions {
		commits = append(commits, version.Commit)
	}
	return commits
}

// isWork reports whether a commit is surely none that is withheld.
func (w *withholding) isWork(c git.Commit) bool {
	return !w.beneath[c.Hash] && w.versions[c.Lineage()] == nil
}

// isAnyOf reports whether a commit is one of some others, or an unchanged copy.
func (w *withholding) isAnyOf(ctx context.Context, c git.Commit, others []git.Commit) bool {
	return slices.Contains(hashesOf(others), c.Hash) ||
		slices.ContainsFunc(others, func(other git.Commit) bool { return w.repo.SameChange(ctx, c, other) })
}

// judge says whether a commit stays out, and whether it may have changes of the Worker's even so.
func (w *withholding) judge(ctx context.Context, c git.Commit) (out, altered bool) {
	versions := w.versions[c.Lineage()]
	if w.beneath[c.Hash] || w.isAnyOf(ctx, c, commitsOf(versions)) {
		return true, false
	}
	out = versions != nil && !w.reworked[c.Lineage()]
	return out, out
}

// ownPart returns two trees that differ by what a withheld commit adds to the
// work before it, and the files in which it has changed that work.
func (w *withholding) ownPart(ctx context.Context, c withheld) (with, without string, doubtful []string, err error) {
	with, without = c.Tree, c.Parents[0]
	for _, work := range c.Work {
		less, here, err1 := w.repo.Merge(ctx, work.Commit, with, work.Base)
		under, there, err2 := w.repo.Merge(ctx, work.Commit, without, work.Base)
		if err := errors.Join(err1, err2); err != nil {
			return "", "", nil, err
		}
		with, without, doubtful = less, under, append(doubtful, except(here, there)...)
	}
	return with, without, doubtful, nil
}

// except returns the paths of one list that another lacks.
func except(paths, others []string) []string {
	isOther := setOf(others)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return isOther[path] })
}

// among returns the paths of one list that another has too.
func among(paths, others []string) []string { return except(paths, except(paths, others)) }
