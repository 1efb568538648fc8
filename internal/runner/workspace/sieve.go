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

// A sieve finds withheld commits that have been squashed into those of the work.
type sieve struct {
	*withholding
	// history has the commits that lead to the work, by their hashes.
	history map[string]git.Commit
	lines   map[span]git.LineChange
	// written has the lines that the work's commits add, once one is suspected.
	written map[string]bool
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
			less, conflicts, err := v.takeOut(ctx, c.Parents[0], tree, w)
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

// takeOut returns a tree without what it has gained of a withheld commit since its parent.
func (v *sieve) takeOut(ctx context.Context, parent, tree string, w withheld) (string, []string, error) {
	with, without, doubtful, err := v.ownPart(ctx, w)
	if err != nil {
		return "", nil, err
	}
	less, conflicts, err1 := v.repo.Merge(ctx, with, tree, without)
	under, _, err2 := v.repo.Merge(ctx, with, parent, without)
	if err := errors.Join(err1, err2); err != nil || v.repo.SameTree(ctx, under, parent) {
		return less, append(conflicts, doubtful...), err
	}
	// The parent has it, or some: it may have reached the remote in another form.
	if less, more, err := v.repo.Merge(ctx, under, parent, less); err != nil || len(conflicts)+len(more) == 0 {
		return less, nil, err
	}
	return tree, nil, nil
}

// readWritten gathers the lines of all of the work's commits, over which a withheld one may be spread.
func (v *sieve) readWritten(ctx context.Context) (err error) {
	if v.written != nil {
		return nil
	}
	v.written = map[string]bool{}
	for _, c := range v.history {
		if len(c.Parents) == 1 && v.isWork(c) {
			lines, unread := v.linesOf(ctx, c.Parents[0], c.Tree)
			maps.Copy(v.written, lines.Added)
			err = errors.Join(err, unread)
		}
	}
	return err
}

// has reports whether the change between two trees has some lines of a withheld commit, and the work most. If
// not, the lines that the commit removes join those that are overwritten, which no earlier commit is known by.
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
	err = errors.Join(err, v.readWritten(ctx))
	has := hasMost(gained, ours.Added, v.written) || len(gained) == 0 && hasMost(lost, ours.Removed, nil)
	if !has {
		maps.Copy(overwritten, theirs.Removed)
	}
	return has, err
}

func hasMost(wanted, here, elsewhere map[string]bool) bool {
	found := 0
	for line := range wanted {
		if here[line] || elsewhere[line] {
			found++
		}
	}
	return 2*found > len(wanted)
}
