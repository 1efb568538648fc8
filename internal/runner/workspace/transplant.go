package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"earshot/internal/runner/git"
)

// A transplanting makes the work's commits again without those that are withheld.
type transplanting struct {
	*publication
	*sieve
	// placed has the lineage of each delivered commit that the push has, as a commit or salvaged.
	placed map[string]bool
}

// transplant takes out of the work what is withheld, be it under it, copied, merged or squashed
// into it. The same work gives the same commits, so that an approval holds at the next try.
func (p *publication) transplant(ctx context.Context, work string) (string, error) {
	commits, err := p.side.Log(ctx, work, p.baseTip, p.tip)
	if err != nil || len(commits) == 0 {
		return work, err
	}
	w, err := p.findWithheld(ctx, work)
	if err != nil {
		return "", err
	}
	t, rest := transplanting{p, newSieve(w, commits), map[string]bool{}}, commits
	since, err := p.side.Log(ctx, work, cmp.Or(p.side.Fork(ctx, p.Start, p.baseTip), p.baseTip))
	if err != nil {
		return "", err
	}
	for _, c := range since {
		t.placed[c.Lineage()] = t.placed[c.Lineage()] || w.isWork(c)
	}
	return p.side.Rewrite(ctx, commits, func(c *git.Commit) (keep bool, err error) {
		original := rest[0]
		rest = rest[1:]
		switch out, altered := w.judge(ctx, original); {
		case len(c.Parents) == 0 && out:
			return false, fmt.Errorf("the work has a history of the user's that %s lacks altogether, and that is never pushed", p.remote)
		case len(c.Parents) == 0:
			return true, nil
		case isMerge(original):
			return t.remerge(ctx, original, c, out)
		case out:
			c.Parents[0], err = t.salvage(ctx, original, c.Parents[0], altered)
			return false, err
		default:
			return t.replay(ctx, original, c)
		}
	})
}

func (t transplanting) refuse(tangled []string) error {
	if len(tangled) == 0 {
		return nil
	}
	return fmt.Errorf("the work builds on commits of the user's that are not on %s of %s (in %s), and those are never pushed; "+
		"if it can do without them, put your changes alone on origin/%[1]s, and else report the local branch", t.Base, t.remote, some(tangled))
}

// replay gives the copy of one of the work's commits its files.
func (t transplanting) replay(ctx context.Context, original git.Commit, c *git.Commit) (keep bool, err error) {
	tree, tangled, err := t.sift(ctx, original)
	if err != nil || len(tangled) > 0 || tree == c.Tree && c.Parents[0] == original.Parents[0] {
		return true, cmp.Or(err, t.refuse(tangled))
	}
	if c.Tree, tangled, err = t.side.Merge(ctx, original.Parents[0], c.Parents[0], tree); err != nil || len(tangled) > 0 {
		return false, cmp.Or(err, t.refuse(tangled))
	}
	return !t.side.SameTree(ctx, c.Tree, c.Parents[0]), nil
}

// remerge merges the copies of a merge's parents, and settles their conflicts as it did.
func (t transplanting) remerge(ctx context.Context, original git.Commit, c *git.Commit, out bool) (keep bool, err error) {
	if slices.Equal(c.Parents, original.Parents) && !out {
		return true, nil
	}
	if len(original.Parents) > 2 {
		return false, errors.New("the work has a merge of more than two branches, which cannot be parted from the user's unpushed commits; " +
			"merge one at a time")
	}
	ours, theirs := c.Parents[0], c.Parents[len(c.Parents)-1]
	plain, settled, err1 := t.side.MergeCommits(ctx, original.Parents[0], original.Parents[1])
	merged, open, err2 := t.side.MergeCommits(ctx, ours, theirs)
	if err := errors.Join(err1, err2); err != nil {
		return false, err
	}
	extra, err1 := t.side.Changes(ctx, plain, original.Tree)
	half, first, err2 := t.side.Merge(ctx, original.Parents[0], original.Tree, ours)
	bare, second, err3 := t.side.Merge(ctx, original.Parents[1], cmp.Or(half, ours), theirs)
	if err := errors.Join(err1, err2, err3); err != nil {
		return false, err
	}
	// A conflict that is gone was with the user's commits, so nothing of how it was settled counts.
	wanted := setOf(open)
	for _, change := range extra {
		wanted[change.Path] = wanted[change.Path] || !out && !slices.Contains(settled, change.Path)
	}
	if tangled := slices.DeleteFunc(append(first, second...), func(path string) bool { return !wanted[path] }); len(tangled) > 0 {
		return false, t.refuse(tangled)
	}
	if c.Tree, err = t.side.Undo(ctx, merged, bare, func(change git.Change) bool { return !wanted[change.Path] }); err != nil {
		return false, err
	}
	if t.side.IsAncestor(ctx, theirs, ours) {
		c.Parents = []string{ours}
	} else if t.side.IsAncestor(ctx, ours, theirs) {
		c.Parents = []string{theirs}
	}
	if out {
		*c, err = t.asOwn(ctx, *c, t.mergeMessage())
	}
	return isMerge(*c) || !t.side.SameTree(ctx, c.Tree, c.Parents[0]), err
}
