package workspace

import (
	"context"
	"fmt"
	"slices"

	"earshot/internal/runner/git"
)

// A transplanting moves the work onto what the remote has.
type transplanting struct {
	*publication
	sieve sieve
}

// transplant takes out of the work what it has of the user's unpushed commits, be they under it, copied
// or squashed into it. The same work gives the same commits, so that an approval holds at the next try.
func (p *publication) transplant(ctx context.Context, work, onto string) (string, error) {
	commits, err := p.side.Log(ctx, work, p.baseTip, p.tip)
	if err != nil || len(commits) == 0 {
		return work, err
	}
	stretches, err := p.findStretches(ctx, work, onto)
	if err != nil || len(stretches) == 0 {
		return work, err
	}
	t := transplanting{p, sieve{p.side, onto, stretches, commits}}
	if slices.ContainsFunc(commits, isMerge) {
		return t.asOne(ctx, commits)
	}
	return t.oneByOne(ctx, commits)
}

func (t transplanting) sift(ctx context.Context, c git.Commit) (string, error) {
	tree, tangled, err := t.sieve.sift(ctx, c)
	if err != nil || len(tangled) == 0 {
		return tree, err
	}
	return "", fmt.Errorf("the work builds on commits of the user's that are not on %s of %s (in %s), and those are never pushed; "+
		"report the local branch instead", t.Base, t.remote, some(tangled))
}

func (t transplanting) oneByOne(ctx context.Context, commits []git.Commit) (string, error) {
	rest := commits
	return t.side.Rewrite(ctx, commits, func(c *git.Commit) (keep bool, err error) {
		heldBack := t.sieve.holdsBack(*c)
		if rest = rest[1:]; heldBack && len(rest) > 0 && t.sieve.holdsBack(rest[0]) {
			return false, nil
		}
		before := c.Tree
		if c.Tree, err = t.sift(ctx, *c); err != nil {
			return false, err
		}
		if heldBack {
			c.Parents[0], err = t.salvage(ctx, *c)
			return false, err
		}
		return c.Tree == before || !t.side.SameTree(ctx, c.Tree, c.Parents[0]), nil
	})
}

// asOne squashes commits that have merges among them, unless nothing is to be taken out.
func (t transplanting) asOne(ctx context.Context, commits []git.Commit) (tip string, err error) {
	last := commits[len(commits)-1]
	own := slices.DeleteFunc(slices.Clone(commits), t.sieve.holdsBack)
	if len(own) == len(commits) && !slices.ContainsFunc(commits, func(c git.Commit) bool {
		tree, err := t.sift(ctx, c)
		return err != nil || tree != c.Tree
	}) {
		return last.Hash, nil
	}
	if last.Tree, err = t.sift(ctx, last); err != nil {
		return "", err
	}
	if last.Parents = []string{t.sieve.onto}; !slices.ContainsFunc(own, func(c git.Commit) bool { return !isMerge(c) }) {
		return t.salvage(ctx, last)
	}
	all := squashed(own, t.sieve.onto)
	all.Tree, t.Own[all.Lineage()] = last.Tree, !slices.ContainsFunc(own, func(c git.Commit) bool { return !t.Own[c.Lineage()] })
	return t.side.Write(ctx, all)
}

// salvage returns a commit for what is left of one that is held back: work that the user had
// applied and committed, or that the Worker has amended into it. It keeps the work's first commits if it can.
func (t transplanting) salvage(ctx context.Context, c git.Commit) (string, error) {
	if t.side.SameTree(ctx, c.Tree, c.Parents[0]) {
		return c.Parents[0], nil
	}
	earlier, err := t.earlierCommits(ctx)
	if err != nil {
		return "", err
	}
	tip := c.Parents[0]
	for _, one := range earlier {
		if tip, _, err = t.side.Replay(ctx, []git.Commit{one}, tip); err != nil {
			return "", err
		} else if tip == "" {
			break
		} else if t.side.SameTree(ctx, tip, c.Tree) {
			return tip, nil
		}
	}
	c.Author, c.Committer = t.Author.At(timeOf(c)), t.Author.At(timeOf(c))
	if c.Message, err = t.withTrailer(ctx, "Work of "+t.ID); err != nil {
		return "", err
	}
	t.Own[c.Lineage()] = true
	return t.side.Write(ctx, c)
}

// earlierCommits returns those that were delivered before a stretch, and that the work no longer has.
func (t transplanting) earlierCommits(ctx context.Context) (earlier []git.Commit, err error) {
	had := lineagesOf(t.sieve.commits)
	for _, s := range slices.Backward(t.sieve.stretches) {
		for _, work := range s.Work {
			commits, err := t.side.Log(ctx, work.Commit, work.Base, t.sieve.onto)
			if err != nil {
				return nil, err
			}
			for _, c := range commits {
				if !had[c.Lineage()] && !isMerge(c) && !t.sieve.holdsBack(c) {
					earlier, had[c.Lineage()] = append(earlier, c), true
				}
			}
		}
	}
	return earlier, nil
}
