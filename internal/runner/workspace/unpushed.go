package workspace

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"earshot/internal/runner/git"
)

// A stretch is some commits that are no Worker's, and that must stay out of a push.
type stretch struct {
	sighting
	// floor is what they were made on.
	floor string
	// with and without are two trees that differ by what those commits add to the remote's code
	// and to Workers' work. Doubtful has the files for which no merge can say that.
	with, without string
	doubtful      []string
	lineages      map[string]bool
}

// findStretches returns the user's unpushed commits, newest first, and then any others that
// the work stands on and that the branch it goes into lacks.
func (p *publication) findStretches(ctx context.Context, work, onto string) (all []stretch, err error) {
	public := added(added(nil, p.baseTip), p.tip)
	for _, name := range slices.Sorted(maps.Keys(p.refs)) {
		if strings.HasPrefix(name, originPrefix) && p.remote == p.Remote {
			public = append(public, p.refs[name])
		}
	}
	add := func(seen sighting, known ...string) error {
		commits, err := p.side.Log(ctx, seen.Tip, known...)
		if err != nil || len(commits) == 0 {
			return err
		}
		s, err := p.stretchOf(ctx, seen, commits, onto)
		all = slices.Insert(all, 0, s)
		return err
	}
	if foot := p.side.Fork(ctx, work, p.Start, p.refs[headsPrefix+p.Line], p.refs[originPrefix+p.Line]); foot != "" {
		for _, fork := range p.side.Forks(ctx, foot, public) {
			err = errors.Join(err, add(sighting{Tip: fork}, p.baseTip, p.tip))
		}
	}
	for _, seen := range p.Sightings {
		err = errors.Join(err, add(seen, public...))
		public = append(public, seen.Tip)
	}
	if p.side.IsAncestor(ctx, p.Snapshot, work) {
		err = errors.Join(err, add(sighting{Tip: p.Snapshot}, public...))
	}
	return all, err
}

func (p *publication) stretchOf(ctx context.Context, seen sighting, commits []git.Commit, onto string) (s stretch, err error) {
	s = stretch{sighting: seen, lineages: lineagesOf(commits)}
	var floors []string
	within := setOf(hashesOf(commits))
	for _, c := range slices.Backward(commits) {
		floors = append(floors, slices.DeleteFunc(slices.Clone(c.Parents), func(parent string) bool { return within[parent] })...)
	}
	if len(floors) == 0 {
		floors = []string{onto} // a history of its own
	}
	if s.floor, s.doubtful, err = p.side.Join(ctx, floors...); err != nil {
		return s, err
	}
	for _, work := range seen.Work {
		delivered, err := p.side.Log(ctx, work.Commit, work.Base)
		if err != nil {
			return s, err
		}
		for _, c := range delivered {
			delete(s.lineages, c.Lineage())
		}
	}
	without, before, err := p.side.Join(ctx, append([]string{s.floor, onto}, seen.commits()[1:]...)...)
	if err != nil {
		return s, err
	}
	with, conflicts, err := p.side.MergeCommits(ctx, without, seen.Tip)
	if err != nil {
		return s, err
	}
	s.without, s.doubtful = without, slices.Concat(s.doubtful, before, conflicts)
	s.with, err = p.side.Undo(ctx, without, with, func(change git.Change) bool { return slices.Contains(s.doubtful, change.Path) })
	return s, err
}

// A sieve takes stretches out of the commits that are to go on onto.
type sieve struct {
	side      git.Repo
	onto      string
	stretches []stretch
	commits   []git.Commit
}

// holdsBack reports whether a commit is one of a stretch, or a copy.
func (v sieve) holdsBack(c git.Commit) bool {
	return slices.ContainsFunc(v.stretches, func(s stretch) bool { return s.lineages[c.Lineage()] })
}

// sift returns a commit's tree without the stretches, and the files in which they cannot be parted from the work.
func (v sieve) sift(ctx context.Context, c git.Commit) (tree string, tangled []string, err error) {
	tree = c.Tree
	doubts := make([][]string, len(v.stretches))
	for i, s := range v.stretches {
		if doubts[i] = s.doubtful; !v.carries(s) {
			// Squashed in, it is known by its lines. A few are no sign: the Worker may have written the same.
			if found, wanted, err := v.count(ctx, s, tree, "."); err != nil {
				return "", nil, err
			} else if 2*found < wanted {
				continue
			}
		}
		var conflicts []string
		if tree, conflicts, err = v.side.Merge(ctx, s.with, tree, s.without); err != nil {
			return "", nil, err
		}
		if len(conflicts) > 0 && v.side.IsAncestor(ctx, s.Tip, c.Hash) {
			return "", conflicts, nil
		}
		doubts[i] = slices.Concat(s.doubtful, conflicts)
	}
	// A conflict may be with another version of the same commits, which has been taken out since.
	for i, s := range v.stretches {
		for _, path := range doubts[i] {
			found, wanted, err := v.count(ctx, s, tree, path)
			if err != nil {
				return "", nil, err
			}
			if found > 0 && (v.carries(s) || 2*found >= wanted) {
				tangled = added(tangled, path)
			}
		}
	}
	return tree, tangled, nil
}

func (v sieve) carries(s stretch) bool {
	return slices.ContainsFunc(v.commits, func(c git.Commit) bool { return s.lineages[c.Lineage()] })
}

// count says how many lines a stretch adds under a path that are no Worker's, and how many of those a tree has gained.
func (v sieve) count(ctx context.Context, s stretch, tree, path string) (found, wanted int, err error) {
	lines := func(from, to, path string) []string {
		list, unread := v.side.AddedLines(ctx, from, to, path)
		err = errors.Join(err, unread)
		return list
	}
	theirs := setOf(lines(s.floor, s.Tip, path))
	if len(theirs) == 0 {
		theirs = setOf(lines(s.floor, s.Tip, ".")) // the file may have been moved
	}
	for _, work := range s.Work {
		for _, line := range lines(work.Base, work.Commit, ".") {
			delete(theirs, line)
		}
	}
	gained := setOf(lines(v.onto, tree, path))
	for line := range theirs {
		if strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			if wanted++; gained[line] {
				found++
			}
		}
	}
	return found, wanted, err
}
