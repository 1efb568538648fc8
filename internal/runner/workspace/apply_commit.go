package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"earshot/internal/runner/git"
)

// planCommit returns the user's HEAD with the Worker's commits on it. It changes nothing of theirs.
func (a *application) planCommit(ctx context.Context) (string, error) {
	switch {
	case a.Plain:
		return "", errors.New("the workspace is not a git repository, so there is nothing to commit to; apply without --commit")
	case a.Commit == "":
		return "", fmt.Errorf("the work of %s does not stand without your uncommitted changes, or has only files under a filter; "+
			"apply it without --commit", a.ID)
	}
	for _, state := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"} {
		if path, err := a.session.user.Path(ctx, state); err == nil {
			if _, err := os.Lstat(path); err == nil {
				return "", errors.New("you are in the middle of a merge or a rebase, so nothing was changed; finish it first")
			}
		}
	}
	newHead, conflicts, err := a.onHead(ctx)
	if err == nil && a.hasRewritten(ctx) {
		newHead, conflicts, err = a.revise(ctx, newHead)
	}
	if err != nil || len(conflicts) > 0 {
		return "", cmp.Or(err, a.conflict("your commits", conflicts))
	}
	if err := a.bench.user.Run(ctx, "read-tree", "-n", "-m", "-i", cmp.Or(a.head, a.Base), newHead); err != nil {
		return "", fmt.Errorf("you have staged changes to the same files, so nothing was changed; commit or unstage them (%w)", err)
	}
	return newHead, nil
}

func (a *application) onHead(ctx context.Context) (tip string, conflicts []string, err error) {
	side := a.bench.side
	if a.head == "" || side.IsAncestor(ctx, a.Base, a.head) && side.IsAncestor(ctx, a.head, a.Commit) {
		return a.Commit, nil, nil
	}
	commits, err := side.Log(ctx, a.Commit, a.Base, a.head)
	if err != nil || len(commits) == 0 {
		return a.head, nil, err
	}
	if slices.ContainsFunc(commits, isMerge) && side.IsAncestor(ctx, a.Base, a.head) {
		tree, conflicts, err := side.MergeCommits(ctx, a.head, a.Commit)
		if err != nil || len(conflicts) > 0 {
			return "", conflicts, err
		}
		now := a.Author.At(time.Now().Unix())
		merge := git.Commit{Tree: tree, Parents: []string{a.head, a.Commit}, Author: now, Committer: now, Message: "Merge " + a.branch()}
		tip, err = side.Write(ctx, merge)
		return tip, nil, err
	}
	// An earlier apply may have copied some of them, which counts unless they have been rewritten since.
	theirs, err := side.Log(ctx, a.head, a.Commit)
	if err != nil {
		return "", nil, err
	}
	copies := map[string]int{}
	if a.Applied.Commit == "" || side.IsAncestor(ctx, a.Applied.Commit, a.Commit) {
		for _, c := range theirs {
			copies[c.Lineage()]++
		}
	}
	if slices.ContainsFunc(commits, isMerge) {
		commits = []git.Commit{squashed(commits, a.Base)}
	}
	commits = slices.DeleteFunc(commits, func(c git.Commit) bool {
		copies[c.Lineage()]--
		return copies[c.Lineage()] >= 0
	})
	return side.Replay(ctx, commits, a.head)
}

// hasRewritten reports whether the Worker has replaced commits that were applied, and that the user's HEAD has.
func (a *application) hasRewritten(ctx context.Context) bool {
	return !a.bench.side.IsAncestor(ctx, a.Applied.Commit, a.Commit) && a.hasCopyOf(ctx, a.Applied.Commit, a.Commit)
}

// revise commits the difference between the two versions, unless the new commits, at replayed, come to the same.
func (a *application) revise(ctx context.Context, replayed string) (tip string, conflicts []string, err error) {
	side := a.bench.side
	applied, _, err := side.Merge(ctx, a.Applied.Base, a.Base, a.Applied.Commit)
	if err != nil {
		return "", nil, err
	}
	tree, conflicts, err := side.Merge(ctx, applied, a.head, a.Commit)
	switch {
	case err != nil || len(conflicts) > 0:
		return "", conflicts, err
	case replayed != "" && side.SameTree(ctx, tree, replayed):
		return replayed, nil, nil
	case side.SameTree(ctx, tree, a.head):
		return a.head, nil, nil
	}
	commits, err := side.Log(ctx, a.Commit, a.Base)
	if err != nil {
		return "", nil, err
	}
	all := squashed(commits, a.head)
	all.Tree = tree
	tip, err = side.Write(ctx, all)
	return tip, nil, err
}

func isMerge(c git.Commit) bool { return len(c.Parents) > 1 }

// squashed returns one commit on a parent, with the files of the last of some and the messages of all.
func squashed(commits []git.Commit, parent string) git.Commit {
	all := commits[len(commits)-1]
	all.Parents, all.Message = []string{parent}, ""
	for _, c := range commits {
		if !isMerge(c) || len(commits) == 1 {
			all.Message += strings.TrimSpace(c.Message) + "\n\n"
		}
	}
	return all
}

// moveHead comes after the files have changed. If it is cut short, applying again finishes it.
func (a *application) moveHead(ctx context.Context, newHead string) error {
	user := a.session.user
	err := a.bench.user.Copy(ctx, user, newHead, a.head)
	if err == nil {
		err = user.Run(ctx, "read-tree", "-m", "-i", cmp.Or(a.head, a.Base), newHead)
	}
	if err == nil {
		err = user.Run(ctx, "update-ref", "-m", "earshot: apply "+a.ID, "HEAD", newHead, a.head)
	}
	if err != nil {
		return fmt.Errorf("the changes are in your files, but could not be committed; mend this and apply again: %w", err)
	}
	_ = user.Run(ctx, "update-index", "-q", "--refresh") // this only spares git the reading of those files
	return nil
}
