package workspace

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"earshot/internal/runner/git"
)

// salvage puts on tip what a withheld commit has of the work: what the user had
// applied and committed with it, and what the Worker has amended into it.
func (t transplanting) salvage(ctx context.Context, c git.Commit, tip string, altered bool) (string, error) {
	commits, tangled, err := t.workIn(ctx, c)
	if err != nil {
		return "", err
	}
	if altered {
		var dropped []string
		if c.Tree, dropped, err = t.amendment(ctx, c); err != nil {
			return "", err
		}
		if c, err = t.asOwn(ctx, c, "Work of "+t.ID); err != nil {
			return "", err
		}
		// The Worker has settled those itself, and the amendment has the outcome.
		commits, tangled = append(commits, c), among(tangled, dropped)
	}
	if len(tangled) == 0 {
		tip, tangled, err = t.side.Replay(ctx, commits, tip)
	}
	return tip, cmp.Or(err, t.refuse(tangled))
}

// workIn returns the delivered commits whose changes a withheld one makes, each cut
// down to that part, and the files in which it has made something else of them.
func (t transplanting) workIn(ctx context.Context, c git.Commit) (found []git.Commit, tangled []string, err error) {
	versions := t.versions[c.Lineage()]
	if len(versions) == 0 || len(versions[len(versions)-1].earlier) == 0 {
		return nil, nil, nil
	}
	after, before := c.Tree, c.Parents[0]
	for _, work := range slices.Backward(versions[len(versions)-1].earlier) {
		paths, err := t.sharedPaths(ctx, work, before, after)
		if err != nil {
			return nil, nil, err
		} else if len(paths) == 0 {
			continue
		}
		var mixed []string
		if work.Tree, mixed, err = t.sift(ctx, work); err != nil || len(mixed) > 0 {
			return nil, nil, cmp.Or(err, t.refuse(mixed))
		}
		less, conflicts, err1 := t.side.Merge(ctx, work.Tree, after, work.Parents[0])
		under, _, err2 := t.side.Merge(ctx, work.Tree, before, work.Parents[0])
		if err := errors.Join(err1, err2); err != nil {
			return nil, nil, err
		}
		// Some of it may have been there before.
		had, err1 := t.side.Changes(ctx, under, before)
		from, _, err2 := t.side.Merge(ctx, under, less, before)
		if err := errors.Join(err1, err2); err != nil {
			return nil, nil, err
		}
		if conflicts = except(among(conflicts, paths), git.PathsOf(had)); !t.placed[work.Lineage()] {
			tangled = append(tangled, conflicts...)
		}
		if len(conflicts)+len(had) > 0 || !t.side.SameTree(ctx, from, after) {
			t.placed[work.Lineage()] = true
		}
		work.Parents, work.Tree, after, before = []string{from}, after, less, under
		found = slices.Insert(found, 0, work)
	}
	return found, slices.Compact(tangled), nil
}

// sharedPaths returns the files in which the change between two trees may be that of a delivered commit.
func (t transplanting) sharedPaths(ctx context.Context, work git.Commit, from, to string) ([]string, error) {
	if len(work.Parents) == 0 {
		return nil, nil
	}
	if t.placed[work.Lineage()] { // only a part can be missing, and a look at the lines spares most merges
		theirs, err1 := t.linesOf(ctx, from, to)
		ours, err2 := t.linesOf(ctx, work.Parents[0], work.Tree)
		if err := errors.Join(err1, err2); err != nil || !ours.Overlap(theirs) {
			return nil, err
		}
	}
	theirs, err1 := t.side.Changes(ctx, from, to)
	ours, err2 := t.side.Changes(ctx, work.Parents[0], work.Tree)
	return among(git.PathsOf(theirs), git.PathsOf(ours)), errors.Join(err1, err2)
}

// amendment returns the tree of a withheld commit's altered copy without the user's part. The
// files in which that cannot be told from the rest, as after a conflict, are dropped.
func (t transplanting) amendment(ctx context.Context, c git.Commit) (tree string, dropped []string, err error) {
	tree = c.Tree
	for _, version := range t.versions[c.Lineage()] {
		if len(version.Parents) == 0 {
			return c.Parents[0], nil, nil
		}
		with, without, doubtful, err := t.ownPart(ctx, version)
		if err != nil {
			return "", nil, err
		}
		less, conflicts, err1 := t.side.Merge(ctx, with, tree, without)
		_, settled, err2 := t.side.Merge(ctx, without, c.Parents[0], with)
		// A file that the copy leaves alone has that change from the base.
		changes, err3 := t.side.Changes(ctx, c.Parents[0], tree)
		if err := errors.Join(err1, err2, err3); err != nil {
			return "", nil, err
		}
		dropped = slices.Concat(dropped, doubtful, conflicts, settled)
		kept := setOf(except(git.PathsOf(changes), dropped))
		if tree, err = t.side.Undo(ctx, c.Parents[0], less, func(change git.Change) bool { return !kept[change.Path] }); err != nil {
			return "", nil, err
		}
	}
	return tree, dropped, nil
}
