package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"earshot/internal/runner/git"
	"earshot/internal/sleep"
)

// branchNames has the Worker's branch, and one for when that cannot be moved.
func (w *worker) branchNames() []string { return []string{w.branch(), w.branch() + "-next"} }

// A standing is one of those branches as the user has it now.
type standing struct {
	name, tip  string
	checkedOut bool
}

func (s *session) standings(ctx context.Context) (all []standing, err error) {
	rebased, err := s.user.Rebasing(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range s.branchNames() {
		line, err := s.user.Text(ctx, "for-each-ref", "--format=%(objectname) %(worktreepath)", headsPrefix+name)
		if err != nil {
			return nil, err
		}
		tip, worktree, _ := strings.Cut(line, " ")
		all = append(all, standing{name, tip, worktree != "" || slices.Contains(rebased, headsPrefix+name)})
	}
	return all, nil
}

// putOnBranch returns the name of the branch that has the delivery, if one has.
// No branch that is checked out moves, and none loses a person's commit.
func (h *handover) putOnBranch(ctx context.Context, d delivery) (string, error) {
	if d.Commit == "" && len(h.Branches) == 0 {
		return "", nil
	}
	if known, ok := h.Branches[d.Branch]; ok && known.Commit == d.Commit && !h.req.Finished {
		return d.Branch, nil // with no new work, it stays as the user has it
	}
	all, err := h.standings(ctx)
	if err != nil || d.Commit == "" {
		return "", errors.Join(err, h.withdraw(ctx, d, all))
	}
	for i, branch := range all {
		free, err := h.canMove(ctx, branch, d)
		if err != nil {
			return "", err
		}
		if !free {
			continue
		}
		if err := h.setBranch(ctx, branch, d.Commit); err != nil && h.user.Resolve(ctx, headsPrefix+path.Dir(branch.name)) != "" {
			h.notice("There is no branch, because git allows none under `%s` while you have a branch of that name.", path.Dir(branch.name))
			return "", nil
		} else if err != nil {
			return "", fmt.Errorf("the repository refused the Worker's commits: %w", err)
		}
		h.Branches[branch.name] = d
		return branch.name, h.withdraw(ctx, d, all[i+1:])
	}
	return "", nil
}

func (h *handover) canMove(ctx context.Context, branch standing, d delivery) (bool, error) {
	if branch.tip == "" || branch.tip == d.Commit {
		return true, nil
	}
	lost, err := h.lostFrom(ctx, branch, d.Commit)
	switch {
	case err != nil:
		return false, err
	case len(lost) > 0 && h.req.Finished && branch.tip != h.Branches[branch.name].Commit:
		return false, fmt.Errorf("a person has committed on %s (%s), and that would be lost; "+
			"call sync, which brings their work in, and then try again", branch.name, shortly(lost))
	case len(lost) > 0:
		h.notice("`%s` was not moved, because it has commits of yours that the work lacks (%s); rename it to free the name.",
			branch.name, shortly(lost))
	case branch.checkedOut:
		h.notice("`%s` was not moved, because you have it checked out.", branch.name)
	}
	return len(lost) == 0 && !branch.checkedOut, nil
}

// lostFrom returns the commits of people that a branch would lose by moving to tip.
func (s *session) lostFrom(ctx context.Context, branch standing, tip string) ([]git.Commit, error) {
	known := s.Branches[branch.name].Commit
	if branch.tip != known {
		if err := s.take(ctx, s.Top, branch.tip); err != nil {
			return nil, err
		}
	}
	replaced, err := s.side.Log(ctx, branch.tip, append(s.lines(), tip)...)
	if err != nil || len(replaced) == 0 {
		return nil, err
	}
	// A copy that the Worker has made of a commit on a line is no loss either.
	onLines, err := s.side.Select(ctx, append(s.lineTips(), git.Not(branch.tip)...), "--max-count="+maxOthers)
	if err != nil {
		return nil, err
	}
	copied := lineagesOf(onLines)
	return s.unkept(ctx, slices.DeleteFunc(replaced, func(c git.Commit) bool {
		return slices.Contains(s.Dropped, c.Hash) || copied[c.Lineage()] && s.wasDelivered(ctx, c.Hash) ||
			s.Own[c.Lineage()] && (s.side.IsAncestor(ctx, c.Hash, known) || s.wasDelivered(ctx, c.Hash))
	}), tip, known)
}

func (s *session) wasDelivered(ctx context.Context, commit string) bool {
	return slices.ContainsFunc(s.Deliveries, func(d delivery) bool { return s.side.IsAncestor(ctx, commit, d.Commit) })
}

// withdraw deletes branches that hold nothing but work which the Worker has since replaced or undone.
func (h *handover) withdraw(ctx context.Context, d delivery, branches []standing) error {
	for _, branch := range branches {
		if branch.tip == "" || branch.checkedOut || h.side.IsAncestor(ctx, branch.tip, d.forked()) {
			continue
		}
		if lost, err := h.lostFrom(ctx, branch, cmp.Or(d.Commit, d.forked())); err != nil || len(lost) > 0 {
			continue
		}
		if err := h.changeRef(ctx, branch.name, "-d", headsPrefix+branch.name, branch.tip); err != nil {
			return fmt.Errorf("%s has work that the Worker has undone, and could not be deleted: %w", branch.name, err)
		}
		delete(h.Branches, branch.name)
	}
	return nil
}

func (s *session) setBranch(ctx context.Context, branch standing, commit string) error {
	if branch.tip == commit {
		return nil
	}
	if err := s.handToUser(ctx, commit); err != nil {
		return err
	}
	return s.changeRef(ctx, branch.name, "-m", "earshot: deliver", headsPrefix+branch.name, commit, branch.tip)
}

// handToUser copies a commit into the user's repository, under no ref.
func (s *session) handToUser(ctx context.Context, commit string) error {
	known, err := s.user.Present(ctx, slices.Concat(s.lines(), s.Taken))
	if err != nil {
		return err
	}
	return s.side.Copy(ctx, s.user, commit, known...)
}

// changeRef runs git update-ref on a Worker's branch, and never interrupts it: git
// leaves its lock behind if a signal comes just as it takes it.
func (s *session) changeRef(ctx context.Context, branch string, args ...string) error {
	ctx = context.WithoutCancel(ctx)
	s.breakLock(ctx, headsPrefix+branch)
	return s.user.Run(ctx, append([]string{"update-ref"}, args...)...)
}

// lockPatience is far longer than any living git holds the lock of one ref.
const lockPatience = 3 * time.Second

// breakLock removes the lock that a killed git has left on a ref in the user's repository.
func (s *session) breakLock(ctx context.Context, ref string) {
	lock, err := s.user.Path(ctx, ref+".lock")
	if err != nil {
		return
	}
	first, err := os.Lstat(lock)
	if err != nil || !sleep.For(ctx, min(lockPatience, lockPatience-time.Since(first.ModTime()))) {
		return
	}
	if now, err := os.Lstat(lock); err == nil && os.SameFile(first, now) && now.ModTime().Equal(first.ModTime()) {
		os.Remove(lock)
	}
}
