package workspace

import (
	"context"
	"errors"
	"slices"

	"earshot/internal/runner/git"
)

// withUncommitted adds the user's uncommitted changes to a tree, but for the stale
// ones: those in files where it has others in their place.
func (s *session) withUncommitted(ctx context.Context, tree string) (with string, stale []string, err error) {
	if s.Snapshot == "" {
		return tree, nil, nil
	}
	return s.side.Merge(ctx, s.Snapshot+"^", tree, s.Snapshot)
}

// subtract sets whole to a commit's tree without the uncommitted changes that under lacks.
func (p *shaping) subtract(ctx context.Context, c git.Commit, under string) (err error) {
	// A person may have committed those very changes, so their commit is only moved.
	if !p.hadAHandIn(c) && !isMerge(c) {
		p.whole, p.tangled, err = p.side.Merge(ctx, c.Hash+"^", under, c.Tree)
		return err
	}
	i := slices.IndexFunc(p.altered, func(o git.Commit) bool { return o.Lineage() == c.Lineage() })
	if i >= 0 && len(p.altered[i].Parents) > 0 {
		// Only what the Worker has added to a person's commit is looked at.
		if under, _, err = p.side.Merge(ctx, p.altered[i].Parents[0], under, p.altered[i].Tree); err != nil {
			return err
		}
	}
	with, stale, err := p.withUncommitted(ctx, under)
	if err != nil {
		return err
	}
	if isMerge(c) && p.carried {
		if err := p.findCommitted(ctx, under, with); err != nil {
			return err
		}
	}
	var conflicts []string
	if p.whole, conflicts, err = p.side.Merge(ctx, with, c.Tree, under); err != nil || len(conflicts)+len(stale) == 0 {
		return err
	}
	changes, err := p.ownChanges(ctx, c)
	if err != nil {
		return err
	}
	for _, path := range slices.Concat(conflicts, stale) {
		// Whoever has settled a conflict with a stale change may have kept any part of it.
		conflict := slices.Contains(conflicts, path)
		settled := (isMerge(c) || p.isSnapshot(c)) && slices.Contains(git.PathsOf(changes), path)
		if conflict && p.carried || settled || p.hasUncommitted(ctx, under, c.Tree, path, !conflict) {
			p.tangled = added(p.tangled, path)
		}
	}
	return ctx.Err()
}

// findCommitted notes the files to which the uncommitted changes add nothing any more.
func (p *shaping) findCommitted(ctx context.Context, under, with string) error {
	all, err1 := p.side.Changes(ctx, p.Snapshot+"^", p.Snapshot)
	left, err2 := p.side.Changes(ctx, under, with)
	isLeft := setOf(git.PathsOf(left))
	for _, change := range all {
		p.committed[change.Path] = p.committed[change.Path] || !isLeft[change.Path]
	}
	return errors.Join(err1, err2)
}

// hasUncommitted reports whether a file gains any, or all, of the lines that the user had
// added to it. It is for where a merge cannot tell, as after a squash.
func (p *shaping) hasUncommitted(ctx context.Context, under, tree, path string, all bool) bool {
	source := path
	theirs, err1 := p.side.ChangedLines(ctx, p.Snapshot+"^", p.Snapshot, source)
	if len(theirs.Added) == 0 && !all { // the file may have been moved
		source = "."
		theirs, err1 = p.side.ChangedLines(ctx, p.Snapshot+"^", p.Snapshot)
	}
	lacking, err2 := p.side.ChangedLines(ctx, under, p.Snapshot, source)
	gained, err3 := p.side.ChangedLines(ctx, under, tree, path)
	wanted, found := 0, 0
	for line := range theirs.Added {
		if lacking.Added[line] {
			if wanted++; gained.Added[line] {
				found++
			}
		}
	}
	return errors.Join(err1, err2, err3) != nil || found > 0 && (!all || found == wanted)
}

// findUndone finds uncommitted changes that the Worker has taken back, which no branch
// could show. If it has not carried them, it names any that its commits repeat.
func (p *shaping) findUndone(ctx context.Context) error {
	changes, err := p.side.Changes(ctx, p.whole, p.found.tip)
	if err != nil {
		return err
	}
	isStripped := setOf(git.PathsOf(changes))
	var stale []string
	if p.carried {
		var expected string
		if expected, stale, err = p.withUncommitted(ctx, p.whole); err != nil {
			return err
		}
		changes, err = p.side.Changes(ctx, expected, p.found.tip)
	}
	paths := git.PathsOf(slices.DeleteFunc(changes, func(change git.Change) bool {
		return slices.Contains(stale, change.Path) || p.unreachable[entryOf(change)] ||
			p.committed[change.Path] && !isStripped[change.Path] // the user has taken it back
	}))
	if p.carried {
		p.tangled = paths
	} else if len(paths) > 0 {
		p.notice("Changes that repeat your uncommitted ones were left out: %s.", some(paths))
	}
	return err
}
