package runner_test

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"earshot/internal/link"
)

// colleague has someone else work in a clone of the remote.
func (r pushRig) colleague(script string) string {
	r.t.Helper()
	return sh(r.t, r.t.TempDir(), "git clone -q "+r.remote+" .; export GIT_AUTHOR_NAME=Colleague\n"+script)
}

func commit(name string) string {
	return fmt.Sprintf("echo %s >%[1]s.txt; git add %[1]s.txt; git commit -qm %[1]s\n", name)
}

func (r *rig) subjects(revisions string) string {
	r.t.Helper()
	return r.user("git log --topo-order --reverse --format=%s " + revisions + " | xargs")
}

func TestACloneKeepsUpWithTheUserAndTheRemote(t *testing.T) {
	r := newPushRig(t, "git push -q origin main:old main:gone; git fetch -q origin", "")
	equal(t, r.worker("git for-each-ref --format='%(refname:short)' | xargs"), ownBranch+" main origin/HEAD origin/gone origin/main origin/old")
	equal(t, r.sync(link.From{}), "")

	r.worker(commit("fix"))
	refs := r.user("git for-each-ref")
	r.colleague(commit("theirs") + "git tag v2; git push -q origin :gone; git push -q origin main v2 main:gone/new")
	news := r.sync(link.From{})
	contains(t, news, "Branches have moved: main ")
	contains(t, news, "(1 new), origin/main ")
	equal(t, r.user("git for-each-ref"), refs)
	equal(t, r.worker("git rebase -q main; git describe --tags --abbrev=0; git branch -r --format='%(refname:short)' | xargs"),
		"v2\norigin/HEAD origin/gone/new origin/main origin/old")
	branch := r.deliver()
	equal(t, branch.Stat+", "+branch.Base, "1 file changed, 1 insertion(+), main at "+r.there("rev-parse --short=7 main"))
	equal(t, strings.Join(r.diff().Files, " "), "fix.txt")

	r.user("git pull -q --ff-only origin main; " + commit("local"))
	contains(t, r.sync(link.From{}), "main ")
	equal(t, r.worker("git log -1 --format=%s main; git log -1 --format=%s origin/main"), "local\ntheirs")
}

func TestARepeatedSyncGivesItsNewsAgain(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.user(commit("later"))
	for call, want := range []string{"have moved", "have moved", ""} {
		synced, err := r.Sync(t.Context(), link.SyncRequest{Fence: link.Fence{Worker: workerID, Epoch: 1, Call: fmt.Sprint(call / 2)}})
		check(t, err)
		contains(t, synced.News, want)
		equal(t, synced.News == "", want == "")
	}
}

func TestABaseBranchThatTheWorkerHasCommittedOnStays(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker("git switch -q main; " + commit("fix"))
	r.user(commit("later"))
	contains(t, r.sync(link.From{}), "yours of that name stays")
	equal(t, r.subjects("main.."+r.deliver().Name), "fix")
}

func TestATaskFromAfarStartsAtTheRemotesHead(t *testing.T) {
	r := newPushRig(t, "git switch -qc topic; "+commit("unpushed")+"echo draft >draft.txt", "")
	head := r.colleague(commit("theirs") + "git push -q; git rev-parse HEAD")
	fresh := r.as("wkr_fresh")
	checkout := fresh.prepare(link.PrepareRequest{Fresh: true})
	equal(t, checkout.Base+checkout.Notice, "origin/main at "+head[:7])
	equal(t, fresh.worker("ls | xargs; git rev-parse main"), "a.txt theirs.txt\n"+head)

	check(t, os.Rename(r.remote, r.remote+".away"))
	offline := r.as("wkr_offline")
	contains(t, offline.prepare(link.PrepareRequest{Fresh: true}).Notice, "could not be fetched")
	equal(t, offline.worker("test ! -e draft.txt && test ! -e unpushed.txt && ls a.txt"), "a.txt")
	contains(t, fresh.sync(link.From{}), "could not be fetched")
	equal(t, fresh.worker("git rev-parse main origin/main | uniq"), head)
}

func TestAWorkerStartsFromOrBringsInAnyCode(t *testing.T) {
	r := newPushRig(t, "git switch -qc mine; "+commit("mine")+"git switch -q main", "")
	pull := r.colleague("git switch -qc release; " + commit("release") + "git push -q origin release; " + commit("pull") +
		"git push -q origin HEAD:refs/pull/12/head; git rev-parse HEAD")
	review := r.as("wkr_review")
	equal(t, review.prepare(link.PrepareRequest{Repo: "acme/app", From: link.From{Ref: "refs/pull/12/head", Base: "release"}}).Base, "pr/12 at "+pull[:7])
	equal(t, review.worker("git diff --name-only release...HEAD"), "pull.txt")
	equal(t, review.deliver().Stat, "")
	for i, name := range []string{"mine", "release", "origin/release"} {
		w := r.as(fmt.Sprint("wkr_", i))
		w.prepare(link.PrepareRequest{From: link.From{Branch: name}})
		equal(t, w.worker("git log -1 --format=%s"), path.Base(name))
	}
	_, err := r.Prepare(t.Context(), link.PrepareRequest{Fence: link.Fence{Worker: "wkr_lost"}, From: link.From{Branch: "absent"}})
	refused(t, err, `has a branch "absent"`)

	contains(t, r.sync(link.From{Branch: "mine"}), "now has mine")
	contains(t, r.sync(link.From{Ref: "refs/pull/12/head"}), "now has pr/12")
	equal(t, r.worker("git log -1 --format=%s mine; git log -1 --format=%s pr/12"), "mine\npull")
	_, err = r.Sync(t.Context(), link.SyncRequest{Fence: fence, From: link.From{Ref: "refs/pull/13/head"}})
	refused(t, err, "does not have it")
}

func TestNoWorkerReadsWhatIsAnothersOrAStrangers(t *testing.T) {
	r := newPushRig(t, "echo DRAFT >draft.txt", "")
	r.worker("echo WORK >work.txt")
	r.mustPush(ownBranch)
	theirs := r.colleague("git switch -qc bump; echo STRANGE >s.txt; git add .; git commit -qm bump; git push -q origin bump; git rev-parse HEAD")
	strangers := []string{theirs, r.there("rev-parse main")}
	synced, err := r.Sync(t.Context(), link.SyncRequest{Fence: fence, From: link.From{Branch: "bump"}, Strangers: strangers})
	check(t, err)
	equal(t, synced.Outside, true)

	r.user("rm draft.txt; git fetch -q origin")
	for _, fresh := range []bool{true, false} {
		other := r.as(fmt.Sprint("wkr_", fresh))
		equal(t, other.prepare(link.PrepareRequest{Fresh: fresh, Strangers: strangers}).Outside, false)
		equal(t, other.worker("git cat-file --batch-all-objects --batch | grep -ac 'DRAFT\\|WORK\\|STRANGE' || true"), "0")
		equal(t, other.worker(`for store in $(cat .git/objects/info/alternates); do touch "$store/x" 2>/dev/null && echo written; done; find .git/objects -type f`),
			".git/objects/info/alternates")
	}
	lacks(t, r.user("git cat-file --batch-all-objects --batch"), "DRAFT")
}

func TestAWorkerGoesOnFromAPersonsCommit(t *testing.T) {
	for name, c := range map[string]struct{ before, person, want string }{
		"added":                      {"", commit("person"), "fix person more"},
		"beside uncommitted changes": {"echo draft >draft.txt", commit("person"), "fix person more"},
		"with those changes":         {"echo draft >draft.txt", "git add .; " + commit("person"), "fix person more"},
		"amended":                    {"", "echo better >fix.txt; git commit -qa --amend --no-edit", "fix more"},
		"rebased":                    {"", "git switch -q main; " + commit("later") + "git rebase -q main " + ownBranch, "fix more"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, c.before), "")
			r.prepare(link.PrepareRequest{})
			r.worker(commit("fix"))
			theirs := r.user("git switch -q " + r.deliver().Name + "; " + c.person + "\ngit rev-parse HEAD; git switch -q main")
			equal(t, r.diff().Commit, theirs)
			contains(t, r.sync(link.From{}), "now goes on from there")
			r.worker(commit("more"))
			branch := r.deliver()
			equal(t, branch.Name+branch.Notice, ownBranch)
			equal(t, r.subjects("main.."+ownBranch), c.want)
			equal(t, r.user("git rev-parse "+ownBranch+"~"), theirs)
			equal(t, r.user("git diff --name-only "+theirs+" "+ownBranch), "more.txt")
			equal(t, r.sync(link.From{}), "")
		})
	}
}

func TestAPersonsCommitIsNeverLost(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker(commit("fix"))
	theirs := r.user("git switch -q " + r.deliver().Name + "; echo theirs >a.txt; git commit -qam person; git rev-parse HEAD")
	r.worker("echo ours >a.txt; git commit -qam ours")
	_, err := r.tryDeliver()
	refused(t, err, "call sync")
	contains(t, r.sync(link.From{}), "git merge "+theirs[:12])
	equal(t, r.worker("git status --porcelain; cat a.txt"), "ours")
	_, err = r.tryDeliver()
	refused(t, err, "would be lost")

	// Work that has no Worker to see to it goes beside the person's.
	branch, err := r.Deliver(t.Context(), link.DeliverRequest{Fence: fence})
	check(t, err)
	equal(t, branch.Name, ownBranch+"-next")
	r.worker("git merge -q -X theirs --no-edit " + theirs)
	contains(t, r.deliver().Notice, "checked out")
	equal(t, r.user("git status --porcelain; git rev-parse HEAD"), theirs)
	r.user("git switch -q main")
	equal(t, r.deliver().Name, ownBranch)
	equal(t, r.user("git branch --list 'earshot/*' | xargs; git show "+ownBranch+":a.txt"), ownBranch+"\ntheirs")
}

func TestAThirdWorkerCombinesTwoThatChangedOneLine(t *testing.T) {
	r := newRig(t, newRepo(t, "echo draft >draft.txt"), "")
	for _, name := range []string{"left", "right"} {
		w := r.as("wkr_" + name)
		w.prepare(link.PrepareRequest{})
		w.worker("sed s/two/" + name + "/ a.txt >b; mv b a.txt; git commit -qam " + name)
		w.deliver()
	}
	contains(t, r.prepare(link.PrepareRequest{From: link.From{Worker: "wkr_left"}}).Base, "the work of wkr_left")
	equal(t, r.deliver().Stat, "")
	contains(t, r.sync(link.From{Worker: "wkr_right"}), "now has earshot/wkr_right")
	r.worker("! git merge -q earshot/wkr_right >/dev/null; printf 'one\\nleft right\\nthree\\n' >a.txt; git add a.txt")
	equal(t, len(r.deliver().Commits), 3)
	r.user(commit("later"))
	_, err := r.Apply(t.Context(), link.ApplyRequest{Worker: workerID, Commit: true})
	check(t, err)
	equal(t, r.user("sed -n 2p a.txt; git status --porcelain; git branch --no-merged"), "left right\n?? draft.txt")
}

func TestARebaseKeepsAllThatAPersonHasCommitted(t *testing.T) {
	for name, c := range map[string]struct{ person, worker, branch string }{
		"a file that was untracked": {"git add hand.txt; " + commit("person"), "git rebase -q main", ownBranch},
		"a file added in a merge":   {"git merge -q --no-commit main 2>/dev/null; git add .; git commit -qm merge", "git rebase -q main", ownBranch + "-next"},
		"a file amended away":       {"git add hand.txt; " + commit("person"), "git rm -q hand.txt; git commit -q --amend --no-edit", ownBranch + "-next"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, "echo by hand >hand.txt"), "")
			r.prepare(link.PrepareRequest{})
			r.worker(commit("fix"))
			r.deliver()
			r.user(commit("later") + "git switch -q " + ownBranch + "; " + c.person + "\ngit switch -q main; " + commit("last"))
			r.sync(link.From{})
			r.worker(c.worker)
			equal(t, r.deliver().Name, c.branch)
			equal(t, r.user("git show "+ownBranch+":hand.txt"), "by hand")
		})
	}
}

func TestARebaseBringsBackNothingThatWasTakenOffMain(t *testing.T) {
	r := newRig(t, newRepo(t, commit("regretted")), "")
	r.prepare(link.PrepareRequest{})
	r.worker(commit("fix"))
	r.user("git reset -q --hard HEAD~; " + commit("instead"))
	contains(t, r.sync(link.From{}), "rewritten")
	r.worker("git rebase -q main")
	_, err := r.tryDeliver()
	refused(t, err, "taken off main")
	r.worker(strings.Split(err.Error(), "`")[1])
	equal(t, r.subjects("main.."+r.deliver().Name), "fix")
}

func TestCodeBehindOrOnTopOfAStrangersHeadIsTheirsToo(t *testing.T) {
	r := newPushRig(t, "", "")
	r.colleague("git switch -qc bump; " + commit("strange") + "git push -q origin bump")
	r.user("git fetch -q origin")
	strangers := []string{r.colleague("git switch -q bump; " + commit("more") + "git push -q; git rev-parse HEAD")}
	behind := r.as("wkr_behind")
	behind.prepare(link.PrepareRequest{Strangers: strangers})
	lacks(t, behind.worker("git cat-file --batch-all-objects --batch | tr -d '\\0'"), "strange")
	r.user("git fetch -q origin; git switch -q bump; " + commit("mine"))
	equal(t, r.as("wkr_on_top").prepare(link.PrepareRequest{Strangers: strangers}).Outside, true)
}

func TestATaskFromAfarSeesNoUnpushedCommit(t *testing.T) {
	r := newPushRig(t, "git fetch -q origin; "+commit("PRIVATE")+"git tag draft", "")
	equal(t, r.worker("git describe --tags"), "draft")
	fresh := r.as("wkr_fresh")
	fresh.prepare(link.PrepareRequest{Fresh: true})
	fresh.sync(link.From{})
	lacks(t, fresh.worker("git cat-file --batch-all-objects --batch | tr -d '\\0'"), "PRIVATE")
}

func TestSyncReachesAnotherRemote(t *testing.T) {
	r := newPushRig(t, "git remote add upstream "+newRepo(t, commit("upstream")), "")
	contains(t, r.sync(link.From{Branch: "upstream/main"}), "now has upstream/main")
	equal(t, r.worker("git log -1 --format=%s upstream/main"), "upstream")
}

func TestSyncBringsBackNothingThatTheUserHasUndone(t *testing.T) {
	const undo = "git rm -q junk.txt; git commit -qm undo; git switch -q main"
	for name, story := range map[string]func(r *rig){
		"their commit on the branch": func(r *rig) {
			r.user("git switch -q " + ownBranch + "; " + commit("junk") + "git switch -q main; git merge -q " + ownBranch + "; " + undo)
		},
		"their commit after the merge": func(r *rig) {
			r.user("git merge -q " + ownBranch + "; " + commit("junk"))
			r.sync(link.From{})
			r.user(undo)
			r.sync(link.From{})
			r.worker("git rebase -q main")
		},
		"later work that they merged": func(r *rig) {
			r.user("git switch -q " + ownBranch)
			r.worker(commit("junk"))
			r.user("git merge -q " + r.deliver().Name + "; " + undo)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, "echo draft >draft.txt"), "")
			r.prepare(link.PrepareRequest{})
			r.worker(commit("fix"))
			r.deliver()
			story(r)
			lacks(t, r.sync(link.From{}), "could not")
			r.worker(commit("more"))
			equal(t, r.user("git ls-tree --name-only "+r.deliver().Name+" | xargs"), "a.txt fix.txt more.txt")
		})
	}
}

func TestASquashMergeWithAPersonsChangeIsFollowed(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker(commit("fix"))
	r.user("git switch -q " + r.deliver().Name + "; echo better >fix.txt; git commit -qam better; git switch -q main\n" +
		"git merge -q --squash " + ownBranch + "; git commit -qm squashed")
	contains(t, r.sync(link.From{}), "is now on main")
	r.worker("echo best >fix.txt")
	r.deliver()
	r.apply()
	equal(t, r.user("cat fix.txt"), "best")
}

func TestABranchThatIsBeingRebasedStays(t *testing.T) {
	for _, where := range []string{".", "tree"} {
		r := newRig(t, newRepo(t, "git worktree add -q --detach tree"), "")
		r.prepare(link.PrepareRequest{})
		r.worker(commit("fix"))
		r.user("cd " + where + "; git switch -q " + r.deliver().Name + "; ! git rebase -q --exec false main 2>/dev/null")
		r.worker(commit("more"))
		equal(t, r.deliver().Name, ownBranch+"-next")
	}
}

func TestACommitThatTheUserHasRebasedIsNotTakenForWithdrawn(t *testing.T) {
	r := newPushRig(t, commit("unpushed"), "")
	r.worker(commit("fix"))
	r.colleague(commit("theirs") + "git push -q")
	r.user("git pull -q --rebase origin main")
	r.sync(link.From{})
	r.worker("git rebase -q origin/main")
	equal(t, r.deliver().Name, ownBranch)
}
