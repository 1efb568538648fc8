package workspace

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"earshot/internal/runner/git"
)

// A shaping takes out of a clone's commits what is not the Worker's to put on a branch.
type shaping struct {
	*handover
	// unfiltered and unreachable have the new entries that must not be committed: content that
	// should have gone through a filter, and pointers to commits that only this clone has.
	unfiltered, unreachable map[git.Change]bool
	// whole is the tree of the commit that was looked at last, with its unfiltered files.
	whole string
	// tangled has the files in which the work cannot be parted from the user's uncommitted changes.
	tangled []string
	// carried says that the snapshot, or a copy of it, is among the commits.
	carried bool
	// committed has the files whose uncommitted changes have reached the work in someone's commit as well.
	committed map[string]bool
}

// shape makes a delivery of the commits. It also returns the paths that the Worker has touched.
func (h *handover) shape(ctx context.Context) (d delivery, touched map[string]bool, err error) {
	tip := h.found.tip
	d = delivery{Base: h.base, Whole: tip, Commit: tip, Raw: tip}
	if tip == h.first() || tip == h.base || h.found.aside && len(h.commits) == 0 {
		return delivery{Base: h.base, Whole: h.base, Raw: tip}, nil, nil
	}
	p := &shaping{
		handover: h, whole: tip, unfiltered: map[git.Change]bool{}, unreachable: map[git.Change]bool{}, committed: map[string]bool{},
	}
	if touched, err = p.findUnfit(ctx); err != nil {
		return d, nil, err
	}
	p.carried = slices.ContainsFunc(h.commits, h.isSnapshot)
	if len(h.commits) > 0 && (p.carried || h.Snapshot != "" || len(p.unfiltered)+len(p.unreachable) > 0) {
		if d.Commit, err = h.side.Rewrite(ctx, h.commits, func(c *git.Commit) (bool, error) { return p.strip(ctx, c) }); err != nil {
			return d, nil, err
		}
	}
	if len(p.tangled) == 0 && h.Snapshot != "" {
		err = p.findUndone(ctx)
	}
	if err == nil && len(p.tangled) > 0 {
		d, err = p.withoutBranch(ctx)
	} else if err == nil {
		d, err = p.withUnfiltered(ctx, d)
	}
	if err == nil && h.side.SameTree(ctx, d.Base, d.Whole) {
		d = delivery{Base: h.base, Whole: h.base, Raw: tip}
	}
	return d, touched, err
}

// entryOf identifies what a change puts at its path.
func entryOf(change git.Change) git.Change { return git.Change{Path: change.Path, New: change.New} }

// findUnfit looks at what the Worker's own commits add.
func (p *shaping) findUnfit(ctx context.Context) (touched map[string]bool, err error) {
	var files []git.Change
	touched = map[string]bool{}
	for _, c := range p.commits {
		if !p.hadAHandIn(c) || c.Hash == p.Snapshot || len(c.Parents) == 0 {
			continue
		}
		changes, err := p.ownChanges(ctx, c)
		if err != nil {
			return nil, err
		}
		moved := map[string]bool{}
		for _, change := range changes {
			moved[change.Old.Hash] = moved[change.Old.Hash] || change.New.Mode == git.Absent || change.New.Hash == change.Old.Hash
		}
		for _, change := range changes {
			switch touched[change.Path] = true; {
			case change.New.Mode == git.Submodule && !slices.Contains(p.found.fetched, change.Path):
				if p.unreachable[entryOf(change)] = true; p.isPending(c) {
					p.found.inner = added(p.found.inner, change.Path)
				}
			case strings.HasPrefix(change.New.Mode, "100") && !moved[change.New.Hash]:
				files = append(files, change)
			}
		}
	}
	filtered, err := p.filtered(ctx, git.PathsOf(files))
	for _, change := range files {
		if filtered[change.Path] {
			p.unfiltered[entryOf(change)] = true
		}
	}
	return touched, err
}

// ownChanges returns the changes of a commit that it has from none of its parents.
func (p *shaping) ownChanges(ctx context.Context, c git.Commit) ([]git.Change, error) {
	changes, err := p.side.Changes(ctx, c.Parents[0], c.Hash)
	for _, parent := range c.Parents[1:] {
		others, otherErr := p.side.Changes(ctx, parent, c.Hash)
		differs := setOf(git.PathsOf(others))
		changes, err = slices.DeleteFunc(changes, func(change git.Change) bool { return !differs[change.Path] }), errors.Join(err, otherErr)
	}
	return changes, err
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

// filtered returns the paths that have a filter, by the user's attributes or by those of the work.
func (p *shaping) filtered(ctx context.Context, paths []string) (map[string]bool, error) {
	filtered := map[string]bool{}
	ask := func(repo git.Repo, options ...string) error {
		answers, err := repo.Paths(paths).List(ctx, append([]string{"check-attr", "-z", "--stdin", "filter"}, options...)...)
		for answer := range slices.Chunk(answers, 3) {
			if len(answer) == 3 && !slices.Contains([]string{"unspecified", "unset", "set"}, answer[2]) {
				filtered[answer[0]] = true
			}
		}
		return err
	}
	if p.Plain || len(paths) == 0 {
		return filtered, nil
	}
	if err := ask(p.user); err != nil {
		return nil, err
	}
	head := cmp.Or(p.user.Resolve(ctx, "HEAD"), p.Start)
	if p.side.Run(ctx, "diff-tree", "-r", "--quiet", head, p.found.tip, "--", "*.gitattributes") == nil {
		return filtered, nil
	}
	return filtered, p.side.WithIndex(ctx, p.found.tip, func(repo git.Repo) error { return ask(repo, "--cached") })
}

// strip takes the user's uncommitted changes out of a commit whose parents are free of
// them. It goes by content, so it holds however the Worker has rebased or squashed.
func (p *shaping) strip(ctx context.Context, c *git.Commit) (keep bool, err error) {
	if len(c.Parents) == 0 || len(p.tangled) > 0 {
		return true, nil
	}
	if c.Hash == p.Snapshot {
		p.whole = c.Parents[0]
		return false, nil
	}
	under, merge := c.Parents[0], len(c.Parents) > 1
	if merge {
		if under, _, err = p.side.MergeCommits(ctx, c.Parents[0], c.Parents[1]); err != nil {
			return false, err
		}
	}
	if err := p.subtract(ctx, *c, under); err != nil {
		return false, err
	}
	if p.whole, err = p.side.Undo(ctx, under, p.whole, func(change git.Change) bool { return p.unreachable[entryOf(change)] }); err != nil {
		return false, err
	}
	if c.Tree, err = p.side.Undo(ctx, under, p.whole, func(change git.Change) bool { return p.unfiltered[entryOf(change)] }); err != nil {
		return false, err
	}
	if !merge && p.side.SameTree(ctx, c.Tree, under) && (p.isSnapshot(*c) || !p.side.SameTree(ctx, c.Hash, c.Hash+"^")) {
		return false, nil
	}
	if p.isSnapshot(*c) { // the Worker has amended it
		c.Message, err = p.withTrailer(ctx, "Work of "+p.ID)
	}
	return true, err
}

// withUnfiltered adds to the branch's commit the files that only apply can bring.
func (p *shaping) withUnfiltered(ctx context.Context, d delivery) (delivery, error) {
	changes, err := p.side.Changes(ctx, d.Commit, p.whole)
	if d.Whole, d.Unfiltered = d.Commit, git.PathsOf(changes); err != nil || len(changes) == 0 {
		return d, err
	}
	d.Whole, err = p.side.Wrap(ctx, p.whole, "Files under a filter", d.Commit)
	if p.side.SameTree(ctx, d.Base, d.Commit) {
		d.Commit = ""
	}
	return d, err
}

// withoutBranch delivers the clone's HEAD as it is, for diff and apply.
func (p *shaping) withoutBranch(ctx context.Context) (d delivery, err error) {
	p.notice("There is no branch, because the work changes what you had not committed: %s. `earshot diff` and `earshot apply` have all of it.",
		some(p.tangled))
	d = delivery{Base: p.base, Whole: p.found.tip, Raw: p.found.tip}
	for change := range p.unfiltered {
		d.Unfiltered = added(d.Unfiltered, change.Path)
	}
	if slices.Sort(d.Unfiltered); !p.carried {
		return d, nil
	}
	with, _, err := p.withUncommitted(ctx, p.base)
	if err != nil {
		return d, err
	}
	d.Fork = p.base
	d.Base, err = p.side.Wrap(ctx, with, p.snapshotSubject(), p.base)
	return d, err
}
