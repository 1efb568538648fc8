package runner_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/link"
)

// released lays out a Worker as the first release left it: a clone of its own, its commits
// in the user's repository, and the user's uncommitted changes under its branch.
func (r *rig) released(removed bool) {
	r.user(fmt.Sprintf(`head=$(git rev-parse HEAD); git add -A; base=$(git commit-tree -p HEAD -m 'Uncommitted changes that %[1]s started from' $(git write-tree))
		git reset -q; git update-ref refs/earshot/base/%[1]s $base
		mkdir -p %[2]s/../home %[2]s/../tmp %[3]s/calls; git -C %[2]s init -q; git -C %[2]s fetch -q "$PWD" $base:refs/earshot/base
		(cd %[2]s; git checkout -qb earshot/%[1]s $base; `+commit("fix")+`)
		git fetch -q %[2]s earshot/%[1]s:earshot/%[1]s
		printf '{"version":1,"id":"%[1]s","checkout":{"workspace":"default","commit":"%%s","base":"main at %%.7s plus uncommitted changes"},
			"top":"%%s","base":"%%s","tip":"%%s","removed":%[4]t}' $head $head "$PWD" $base $(git rev-parse earshot/%[1]s) >%[3]s/worker.json
		if %[4]t; then rm -rf %[2]s; fi`, workerID, r.clone(), filepath.Join(r.data, "runner", "workers", workerID), removed))
}

func TestAReleasedCloneGoesOn(t *testing.T) {
	for _, removed := range []bool{false, true} {
		r := newRig(t, newRepo(t, "echo MINE >scratch.txt"), "")
		r.released(removed)
		equal(t, strings.Join(r.diff().Files, " "), "fix.txt")
		r.apply()
		r.user(commit("later"))
		r.sync(link.From{})
		r.worker("git rebase -q main; echo more >>fix.txt")
		branch := r.deliver()
		equal(t, branch.Name+branch.Notice, ownBranch)
		equal(t, r.subjects("main.."+ownBranch), "fix Do the work")
		lacks(t, r.user("git log -p --all"), "MINE")
		r.apply()
		equal(t, r.user("cat fix.txt scratch.txt | xargs"), "fix more MINE")
	}
}

func TestAReleasedWorkerThatWorkedInPlaceGetsAClone(t *testing.T) {
	r := newRig(t, t.TempDir(), "")
	r.user(fmt.Sprintf(`echo earlier >work.txt; mkdir -p %s/calls; printf '{"version":1,"id":"%s","top":"%%s",
		"checkout":{"workspace":"default","base":"the folder itself","in_place":true}}' "$PWD" >%[1]s/worker.json`,
		filepath.Join(r.data, "runner", "workers", workerID), workerID))
	refused(t, r.StartJob(t.Context(), link.JobSpec{ID: "job_a", Worker: workerID, Command: "rm work.txt"}), "sync makes it again")
	r.sync(link.From{})
	equal(t, r.worker("cat work.txt; rm work.txt"), "earlier")
	equal(t, r.user("cat work.txt"), "earlier")
}
