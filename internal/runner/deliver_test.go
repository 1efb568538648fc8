package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/link"
)

func TestWorkComesBackAsABranchAndIsAppliedOnce(t *testing.T) {
	r := newRig(t, newRepo(t, "echo draft >new.txt; git add .; git commit -qm new; echo mine >>a.txt"), "")
	r.prepare(link.PrepareRequest{})
	equal(t, r.deliver().Name, "")
	status := r.user("git status --porcelain")

	r.worker(`echo added >b.txt; git add b.txt; git commit -qm own; printf '\0\1\2' >image.bin; echo more >>new.txt; echo A=1 >.env`)
	branch := r.deliver()
	equal(t, branch.Name, "earshot/"+workerID)
	equal(t, strings.Join(branch.Commits, "\n"), r.user("git rev-list --reverse -2 "+branch.Name))
	equal(t, branch.Stat, "3 files changed, 2 insertions(+)")
	equal(t, r.user("git status --porcelain"), status)
	equal(t, r.deliver().Commits[1], branch.Commits[1])

	patch, err := r.Diff(t.Context(), workerID)
	check(t, err)
	equal(t, strings.Join(patch.Files, " "), "b.txt image.bin new.txt")
	lacks(t, patch.Diff, "mine")

	_, err = r.tryApply()
	check(t, err)
	equal(t, r.user(`printf '\0\1\2' | cmp - image.bin; cat b.txt new.txt; git diff --cached --name-only`), "added\ndraft\nmore")
	_, err = r.tryApply()
	refused(t, err, "already in your files")

	r.worker("echo later >>b.txt")
	equal(t, len(r.deliver().Commits), 3)
	patch, err = r.tryApply()
	check(t, err)
	equal(t, strings.Join(patch.Files, " "), "b.txt")
	equal(t, r.user("cat b.txt"), "added\nlater")

	state, err := r.Watch(t.Context(), "")
	check(t, err)
	equal(t, len(state.Jobs), 0)
}

func TestConflictingApplyChangesNothing(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo theirs >a.txt; echo new >0.txt")
	r.deliver()
	r.user("echo ours >a.txt")
	_, err := r.tryApply()
	refused(t, err, "conflict")
	contains(t, err.Error(), "a.txt")
	equal(t, r.user("ls; cat a.txt"), "a.txt\nours")
}

func TestApplyThatFailsWhileWritingIsUndone(t *testing.T) {
	r := newRig(t, newRepo(t, "mkdir old; echo old >old/file; ln -s a.txt link"), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo theirs >a.txt; rm -r old link; mkdir new tools; echo new | tee new/file tools/file")
	r.deliver()
	const state = "ls -RF; cat a.txt old/file link"
	before := r.user("echo in the way >tools; " + state)
	_, err := r.tryApply()
	refused(t, err, "nothing was changed")
	equal(t, r.user(state), before)
}

func TestKnownSecretBlocksTheDeliveryUntilMended(t *testing.T) {
	for name, script := range map[string]string{
		"in a file":       "echo key=KEY >conf.txt",
		"removed later":   "echo KEY >conf.txt; git add .; git commit -qm a; git rm -q conf.txt",
		"in a binary":     `printf '\0\0KEY\0' >conf.txt`,
		"like a header":   "echo '++ KEY' >conf.txt",
		"in a long line":  "(head -c 65530 /dev/zero | tr '\\0' x; echo KEY) >conf.txt",
		"in a message":    "git commit -q --allow-empty -m 'use KEY'",
		"hidden by attrs": "echo '* -diff' >.gitattributes; echo KEY >conf.txt",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, newRepo(t, ""), "")
			r.prepare(link.PrepareRequest{})
			r.worker(strings.ReplaceAll(script, "KEY", madeUpKey) + "; echo fix >>a.txt")
			_, err := r.tryDeliver()
			refused(t, err, "SHOP_KEY")
			lacks(t, err.Error(), madeUpKey)
			lacks(t, r.user("git cat-file --batch-all-objects --batch"), madeUpKey)

			r.worker("rm -f conf.txt; " + strings.Split(err.Error(), "`")[1])
			equal(t, len(r.deliver().Commits), 1)
		})
	}
}

func TestSecretThatTheBaseHadDoesNotBlockAndIsHiddenInTheDiff(t *testing.T) {
	r := newRig(t, newRepo(t, "echo "+madeUpKey+" >>a.txt; git commit -qam key"), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo fix >>a.txt")
	r.deliver()
	patch, err := r.Diff(t.Context(), workerID)
	check(t, err)
	contains(t, patch.Diff, "+fix")
	lacks(t, patch.Diff, madeUpKey)
}

func TestGitSettingsOfACloneRunOnlyInJobs(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker(hook(".git/note", `echo "${GIT_CEILING_DIRECTORIES:-outside}" >>"`+r.clone()+`/../runs"; cat`) + `mkdir -p .git/hooks
		for name in pre-commit reference-transaction post-checkout; do cp .git/note .git/hooks/$name; done
		for key in filter.note.clean core.fsmonitor; do git config $key "$PWD/.git/note"; done
		echo '*.txt filter=note' >.gitattributes; echo fix >>a.txt; git tag v9; git branch other`)
	r.deliver()
	_, err := r.tryApply()
	check(t, err)
	runs, err := os.ReadFile(filepath.Join(r.clone(), "..", "runs"))
	check(t, err)
	lacks(t, string(runs), "outside")
	equal(t, r.user("git for-each-ref --format='%(refname:short)' refs/heads refs/tags"), "earshot/"+workerID+"\nmain")
}

func TestMalformedCommitIsRefused(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker(`echo fix >>a.txt; git add .
		bad=$(printf 'tree %s\nparent %s\nauthor nobody\ncommitter nobody\n\nbad\n' $(git write-tree) $(git rev-parse HEAD) |
			git hash-object -t commit -w --literally --stdin)
		git update-ref HEAD $bad`)
	_, err := r.tryDeliver()
	refused(t, err, "refused the Worker's commits")
	equal(t, r.user("git branch --list 'earshot/*'"), "")
}

func TestUndoneWorkLeavesNoBranch(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo fix >b.txt")
	r.deliver()
	r.worker("rm b.txt")
	equal(t, r.deliver().Name, "")
	_, err := r.tryApply()
	refused(t, err, "no changes")
}

func TestUnresolvedMergeIsNotDelivered(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker("git branch side; echo x >a.txt; git commit -qam x; git switch -q side; echo y >a.txt; git commit -qam y; ! git merge -")
	_, err := r.tryDeliver()
	refused(t, err, "has conflicts")
}
