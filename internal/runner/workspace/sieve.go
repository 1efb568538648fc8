package workspace

import (
	"context"
	"errors"
	"maps"
	"slices"

	"earshot/internal/runner/git"
)

// maxSuspects is how many withheld commits are looked for in a squash.
const maxSuspects = 200

// A sieve parts the work from withheld commits where one commit has something of both.
type sieve struct {
	*withholding
	// history has the commits that lead to the work, by their hashes.
	history map[string]git.Commit
	lines   map[span]git.LineChange
}

func newSieve(w *withholding, commits []git.Commit) *sieve {
	v := &sieve{withholding: w, history: map[string]git.Commit{}, lines: map[span]git.LineChange{}}
	for _, c := range commits {
		v.history[c.Hash], v.met[c.Lineage()] = c, true
	}
	return v
}

// lineagesUnder returns those of the commits on the way to one.
func (v *sieve) lineagesUnder(c git.Commit) map[string]bool {
	lineages, visited := map[string]bool{}, map[string]bool{}
	for next := slices.Clone(c.Parents); len(next) > 0; next = next[1:] {
		if under, ok := v.history[next[0]]; ok && !visited[under.Hash] {
			lineages[under.Lineage()], visited[under.Hash], next = true, true, append(next, under.Parents...)
		}
	}
	return lineages
}

func (v *sieve) linesOf(ctx context.Context, from, to string) (lines git.LineChange, err error) {
	lines, known := v.lines[span{from, to}]
	if !known {
		lines, err = v.repo.ChangedLines(ctx, from, to)
		v.lines[span{from, to}] = lines
	}
	return lines, err
}

// sift returns the tree of one of the work's commits without the withheld ones that were squashed into it.
// Only those count that the clone has stood on, as a Worker may well write the same as the user.
func (v *sieve) sift(ctx context.Context, c git.Commit) (tree string, tangled []string, err error) {
	under := v.lineagesUnder(c)
	suspects := slices.DeleteFunc(slices.Clone(v.commits), func(w withheld) bool {
		return !w.Stood && !v.met[w.Lineage()] || len(w.Parents) != 1 || under[w.Lineage()]
	})
	tree, suspects = c.Tree, suspects[max(0, len(suspects)-maxSuspects):]
	// What conflicts at first may have been another version of a commit that is taken out later.
	for len(suspects) > 0 {
		var again []withheld
		before, overwritten := tree, map[string]bool{}
		tangled = nil
		for _, w := range slices.Backward(suspects) {
			if has, err := v.has(ctx, c.Parents[0], tree, w, overwritten); err != nil {
				return "", nil, err
			} else if !has {
				continue
			}
			less, conflicts, err := v.takeOut(ctx, tree, w)
			if err != nil {
				return "", nil, err
			}
			if tangled = append(tangled, conflicts...); len(conflicts) > 0 {
				again = slices.Insert(again, 0, w)
			} else {
				tree = less
			}
		}
		if suspects = again; tree == before {
			break
		}
	}
	return tree, slices.Compact(tangled), nil
}

// has reports whether the change between two trees has most of the lines of a withheld commit. If not, the
// lines that the commit removes join those that are overwritten, which no earlier commit is known by.
func (v *sieve) has(ctx context.Context, from, to string, w withheld, overwritten map[string]bool) (bool, error) {
	ours, err1 := v.linesOf(ctx, from, to)
	theirs, err2 := v.linesOf(ctx, w.Parents[0], w.Hash)
	err := errors.Join(err1, err2)
	if !ours.Overlap(theirs) {
		maps.Copy(overwritten, theirs.Removed)
		return false, err
	}
	gained, lost := maps.Clone(theirs.Added), maps.Clone(theirs.Removed)
	maps.DeleteFunc(gained, func(line string, _ bool) bool { return overwritten[line] && !ours.Added[line] })
	for _, work := range w.Work {
		lines, unread := v.linesOf(ctx, work.Base, work.Commit)
		maps.DeleteFunc(gained, func(line string, _ bool) bool { return lines.Added[line] })
		maps.DeleteFunc(lost, func(line string, _ bool) bool { return lines.Removed[line] })
		err = errors.Join(err, unread)
	}
	has := hasMost(ours.Added, gained) || len(gained) == 0 && hasMost(ours.Removed, lost)
	if !has {
		maps.Copy(overwritten, theirs.Removed)
	}
	return has, err
}

func hasMost(lines, wanted map[string]bool) bool {
	found := 0
	for line := range wanted {
		if lines[line] {
			found++
		}
	}
	return 2*found > len(wanted)
}

// workIn returns the delivered commits whose changes a withheld one makes, each cut down to that part.
func (v *sieve) workIn(ctx context.Context, c git.Commit) (found []git.Commit, tangled []string, err error) {
	after, before := c.Tree, c.Parents[0]
	for _, work := range slices.Backward(v.delivered) {
		if len(work.Parents) == 0 {
			continue
		}
		theirs, err1 := v.linesOf(ctx, c.Parents[0], c.Tree)
		ours, err2 := v.linesOf(ctx, work.Parents[0], work.Tree)
		if err := errors.Join(err1, err2); err != nil {
			return nil, nil, err
		} else if !ours.Overlap(theirs) {
			continue
		}
		if work.Tree, tangled, err = v.sift(ctx, work); err != nil || len(tangled) > 0 {
			return nil, tangled, err
		}
		less, here, err1 := v.repo.Merge(ctx, work.Tree, after, work.Parents[0])
		under, there, err2 := v.repo.Merge(ctx, work.Tree, before, work.Parents[0])
		if err := errors.Join(err1, err2); err != nil {
			return nil, nil, err
		}
		if here = slices.DeleteFunc(here, func(path string) bool { return slices.Contains(there, path) }); len(here) > 0 {
			return nil, here, nil // the user has changed the work in committing it
		}
		// Some of it may have been there before.
		from, _, err := v.repo.Merge(ctx, under, less, before)
		if err != nil {
			return nil, nil, err
		}
		work.Parents, work.Tree, after, before = []string{from}, after, less, under
		found = slices.Insert(found, 0, work)
	}
	return found, nil, nil
}

// amendment returns the tree of a withheld commit's altered copy with only what was added to it. A file
// in which the two cannot be parted has a settled conflict, which is no part of the work either.
func (v *sieve) amendment(ctx context.Context, c git.Commit) (tree string, err error) {
	tree = c.Tree
	for _, version := range v.commits {
		if version.Lineage() != c.Lineage() {
			continue
		}
		if len(version.Parents) == 0 {
			return c.Parents[0], nil
		}
		less, conflicts, err := v.takeOut(ctx, tree, version)
		if err != nil {
			return "", err
		}
		// Nor is a file that the copy leaves alone, as the base has that change already.
		changes, err1 := v.repo.Changes(ctx, c.Parents[0], tree)
		_, settled, err2 := v.repo.Merge(ctx, version.Parents[0], c.Parents[0], version.Tree)
		if err := errors.Join(err1, err2); err != nil {
			return "", err
		}
		changed, dropped := setOf(git.PathsOf(changes)), setOf(append(conflicts, settled...))
		tree, err = v.repo.Undo(ctx, c.Parents[0], less, func(one git.Change) bool { return !changed[one.Path] || dropped[one.Path] })
		if err != nil {
			return "", err
		}
	}
	return tree, nil
}
