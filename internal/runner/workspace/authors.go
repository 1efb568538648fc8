package workspace

import (
	"context"
	"fmt"
	"slices"

	"earshot/internal/runner/git"
)

// maxOthers is how many commits of other branches are searched for those that the Worker has copied.
const maxOthers = "10000"

// sortOut finds out which commits the Worker has made, which it has only copied in a rebase, and which copies it has changed.
func (h *handover) sortOut(ctx context.Context) error {
	h.mine, h.altered = lineagesOf(h.commits), nil
	if !slices.ContainsFunc(h.commits, func(c git.Commit) bool { return !h.isPending(c) && c.Hash != h.Snapshot }) {
		return nil
	}
	others, err := h.side.Select(ctx, append(h.given(), git.Not(h.base)...), "--max-count="+maxOthers)
	if err != nil {
		return err
	}
	for _, c := range h.commits {
		originals := slices.DeleteFunc(slices.Clone(others), func(other git.Commit) bool {
			return other.Author != c.Author || other.Subject() != c.Subject()
		})
		if len(originals) == 0 || h.Own[c.Lineage()] {
			continue
		}
		if delete(h.mine, c.Lineage()); !slices.ContainsFunc(originals, func(o git.Commit) bool { return h.side.SameChange(ctx, o, c) }) {
			h.altered = append(h.altered, originals[0])
		}
	}
	return h.refuseWithdrawn(ctx)
}

// refuseWithdrawn catches a rebase that has brought back commits which were taken off the base branch.
func (h *handover) refuseWithdrawn(ctx context.Context) error {
	withdrawn, err := h.side.Select(ctx, slices.Concat(h.Bases, git.Not(h.lineTips()...)))
	if err != nil || len(withdrawn) == 0 || !h.req.Finished {
		return err
	}
	lineages := lineagesOf(withdrawn)
	// One that the user has merely rebased is still there.
	present, err := h.side.Select(ctx, append(h.lineTips(), git.Not(withdrawn[len(withdrawn)-1].Parents...)...))
	for _, c := range present {
		delete(lineages, c.Lineage())
	}
	back := slices.DeleteFunc(slices.Clone(h.commits), func(c git.Commit) bool { return !lineages[c.Lineage()] || h.mine[c.Lineage()] })
	if err != nil || len(back) == 0 {
		return err
	}
	last := back[len(back)-1]
	return fmt.Errorf("your branch has brought back commits that someone has taken off %s (%s); "+
		"drop them with `git rebase --onto %.12s %.12s`",
		h.Line, shortly(back), h.base, last.Hash)
}

func lineagesOf(commits []git.Commit) map[string]bool {
	lineages := map[string]bool{}
	for _, c := range commits {
		lineages[c.Lineage()] = true
	}
	return lineages
}

// isPending reports whether a commit is the one made of what was uncommitted.
func (h *handover) isPending(c git.Commit) bool {
	return c.Hash == h.found.tip && c.Hash != h.found.head
}

func (w *worker) isSnapshot(c git.Commit) bool { return c.Subject() == w.snapshotSubject() }

// isNew reports whether a commit is the Worker's, and in no delivery so far.
func (h *handover) isNew(c git.Commit) bool {
	return h.mine[c.Lineage()] && !h.Own[c.Lineage()] && !h.isSnapshot(c)
}

// hadAHandIn reports whether a commit has any change of the Worker's.
func (h *handover) hadAHandIn(c git.Commit) bool {
	return h.mine[c.Lineage()] || lineagesOf(h.altered)[c.Lineage()]
}

// unkept returns those of some commits whose work tip lacks. A copy counts for one
// that the Worker had gone on from, which is in the history of adopted.
func (s *session) unkept(ctx context.Context, commits []git.Commit, tip string, adopted ...string) (lost []git.Commit, err error) {
	if len(commits) == 0 {
		return nil, nil
	}
	copies, err := s.side.Log(ctx, tip, commits[len(commits)-1].Hash)
	if err != nil {
		return nil, err
	}
	for _, c := range commits {
		var copied git.Commit
		i := slices.IndexFunc(copies, func(other git.Commit) bool { return other.Lineage() == c.Lineage() })
		if i >= 0 && slices.ContainsFunc(adopted, func(known string) bool { return s.side.IsAncestor(ctx, c.Hash, known) }) {
			copied = copies[i]
		}
		if kept, err := s.isKept(ctx, c, copied, tip); err != nil {
			return nil, err
		} else if !kept {
			lost = append(lost, c)
		}
	}
	return lost, nil
}

// isKept reports whether tip has a commit's change to each file, but for those that its copy changes too.
func (s *session) isKept(ctx context.Context, c, copied git.Commit, tip string) (bool, error) {
	if len(c.Parents) == 0 {
		return copied.Hash != "", nil
	}
	var settled []string
	var err error
	before := c.Parents[0]
	if isMerge(c) {
		// Only what a person has added to a merge counts. A rebase settles its conflicts anew.
		before, settled, err = s.side.MergeCommits(ctx, c.Parents[0], c.Parents[1])
	} else if len(copied.Parents) > 0 {
		var changes []git.Change
		changes, err = s.side.Changes(ctx, copied.Parents[0], copied.Hash)
		settled = git.PathsOf(changes)
	} else if s.side.SameTree(ctx, before, c.Hash) {
		return false, nil // its message is all that it has
	}
	if err != nil {
		return false, err
	}
	after, err := s.side.Undo(ctx, before, c.Hash, func(change git.Change) bool { return slices.Contains(settled, change.Path) })
	if err != nil {
		return false, err
	}
	again, conflicts, err := s.side.Merge(ctx, before, tip, after)
	return len(conflicts) == 0 && s.side.SameTree(ctx, again, tip), err
}

func hashesOf(commits []git.Commit) (hashes []string) {
	for _, c := range commits {
		hashes = append(hashes, c.Hash)
	}
	return hashes
}

func shortly(commits []git.Commit) string {
	var hashes []string
	for _, c := range commits {
		hashes = append(hashes, c.Hash[:7])
	}
	return some(hashes)
}
