package runner_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"earshot/internal/link"
	"earshot/internal/record"
)

func (r *rig) tryRemoveClone() (link.Branch, error) {
	return r.RemoveClone(r.t.Context(), link.DeliverRequest{Fence: fence, Message: "Unfinished"})
}

func (r *rig) removeClone() link.Branch {
	r.t.Helper()
	branch, err := r.tryRemoveClone()
	check(r.t, err)
	equal(r.t, present(filepath.Dir(r.clone())), false)
	return branch
}

func (r *rig) restoreClone() int64 {
	r.t.Helper()
	restored, err := r.Sync(r.t.Context(), link.SyncRequest{Fence: fence})
	check(r.t, err)
	return restored.Restores
}

func present(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

func TestARemovedCloneLeavesItsWorkAndComesBack(t *testing.T) {
	r := newRig(t, newRepo(t, "echo own >own.txt; echo local >.gitignore; echo secret >local"), `workspace.copy = ["local"]`)
	r.prepare(link.PrepareRequest{})
	outside := t.TempDir()
	sh(t, outside, "mkdir sealed; touch sealed/mine; chmod 500 sealed")
	defer sh(t, outside, "chmod 700 sealed")
	_, err := r.File(t.Context(), link.FileRequest{Fence: link.Fence{Worker: workerID, Epoch: 1, Call: "one"}, Op: link.WriteFile, Path: "b.txt", Content: "new"})
	check(t, err)
	r.worker(`mkdir -p ~/mod/a/b; touch ~/mod/a/b/c; ln -s ` + outside + `/sealed ~/mod/a/link; chmod -R a-w ~/mod; chmod 0 ~/mod/a/b`)

	branch := r.removeClone()
	equal(t, r.user("git show "+branch.Name+":b.txt"), "new")
	equal(t, sh(t, outside, "find sealed -perm 500 -o -name mine"), "sealed\nsealed/mine")
	equal(t, sh(t, r.data, "ls runner/workers/*/calls"), "")
	equal(t, r.removeClone().Stat, branch.Stat)
	equal(t, r.deliver().Stat, branch.Stat)
	refused(t, r.StartJob(t.Context(), link.JobSpec{ID: "job_late", Worker: workerID, Command: "true"}), "was removed")
	patch, err := r.tryApply()
	check(t, err)
	contains(t, patch.Diff, "+new")

	r.open()
	equal(t, r.restoreClone(), 1)
	equal(t, r.worker("git status --porcelain; git branch --show-current; cat own.txt local b.txt; echo more >c.txt"), branch.Name+"\nown\nsecret\nnew")
	equal(t, r.restoreClone(), 1)
	more := r.deliver()
	equal(t, len(more.Commits), 2)
	equal(t, more.Commits[0], branch.Commits[0])
}

func TestRemovalLeavesBranchesAsTheUserHasThem(t *testing.T) {
	const name = "earshot/" + workerID
	for what, script := range map[string]struct{ user, worker string }{
		"deleted":  {user: "git branch -D " + name},
		"built on": {user: "git switch -q " + name + "; git commit -q --allow-empty -m mine"},
		"undone":   {worker: "git reset -q --hard HEAD^"},
	} {
		t.Run(what, func(t *testing.T) {
			r := newRig(t, newRepo(t, ""), "")
			r.prepare(link.PrepareRequest{})
			r.worker("echo work >b.txt")
			r.deliver()
			r.worker(script.worker)
			r.user(script.user + "\ngit branch -v >.git/before")
			r.removeClone()
			equal(t, r.user("git branch -v | diff - .git/before; git reflog expire --expire=now --all; git gc -q --prune=now"), "")
			r.restoreClone()
			equal(t, r.worker("cat b.txt"), "work")
		})
	}
}

func TestACloneStaysWhileWorkWouldBeLost(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	for _, c := range []struct{ work, says, mend string }{
		{"echo x >>a.txt; git stash -q", "stashed changes", "git stash drop"},
		{"git switch -qc side; git commit -q --allow-empty -m side; git switch -q earshot/" + workerID, "another branch", "git branch -D side"},
		{"echo " + madeUpKey + " >key.txt", "SHOP_KEY", "git reset -q --hard"},
	} {
		r.worker(c.work)
		_, err := r.tryRemoveClone()
		refused(t, err, c.says)
		r.worker(c.mend)
	}
	check(t, r.StartJob(t.Context(), link.JobSpec{ID: "job_long", Worker: workerID, Command: "sleep 60"}))
	_, err := r.tryRemoveClone()
	refused(t, err, "still runs")
	check(t, r.StopJob(t.Context(), "job_long"))
	r.await("job_long", ended)

	_, err = r.Sync(t.Context(), link.SyncRequest{Fence: link.Fence{Worker: workerID, Epoch: 2}})
	check(t, err)
	if _, err = r.tryRemoveClone(); !errors.Is(err, link.ErrStale) || !present(r.clone()) {
		t.Errorf("a removal that a resumed Worker has overtaken gave %v", err)
	}
}

func TestAPlainFoldersCloneComesBackToo(t *testing.T) {
	r := newRig(t, t.TempDir(), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo work >b.txt; touch ~/cache")
	r.removeClone()
	r.restoreClone()
	equal(t, r.worker("cat b.txt; test ! -e ~/cache"), "work")
}

func TestTidyTakesOnlyWhatIsOld(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	old, _ := r.run(link.JobSpec{InPlace: true, Command: `mkdir -p "$TMPDIR/old/sub"; chmod a-w "$TMPDIR/old"; touch "$TMPDIR/new" ~/cache`})
	recent, _ := r.run(link.JobSpec{InPlace: true, Command: "true"})
	released, private := filepath.Join(r.data, "runner", "spool", "released"), filepath.Join(r.data, "runner", "owner", "default")
	then := time.Now().AddDate(-1, 0, 0)
	for _, path := range []string{filepath.Join(released, old.ID), private + "/tmp/old", private + "/home/cache"} {
		check(t, os.Chtimes(path, then, then))
	}
	long := record.JobPrefix.New()
	check(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: long, Command: "sleep 60"}))
	check(t, r.Tidy(t.Context()))
	equal(t, present(private, "tmp/old"), true)
	check(t, r.StopJob(t.Context(), long))
	r.await(long, ended)

	check(t, r.Tidy(t.Context()))
	equal(t, sh(t, private, "ls tmp; ls home/cache"), "new\nhome/cache")
	equal(t, sh(t, released, "ls"), recent.ID)
}
