package runner_test

import (
	"strings"
	"testing"

	"earshot/internal/link"
	"earshot/internal/testenv"
)

// uncommitted has a change of each kind, and a last line that is far from the first.
const uncommitted = `seq 20 >long.txt; echo gone >gone.txt; git add .; git commit -qm second
	sed s/^1$/MINE/ long.txt >b; mv b long.txt; rm gone.txt; echo MINE >staged.txt; git add staged.txt; echo MINE >scratch.txt`

const farEdit = "sed s/^20$/fixed/ long.txt >b; mv b long.txt\n"

func TestABranchHasNothingThatTheUserHadNotCommitted(t *testing.T) {
	for name, c := range map[string]struct{ user, worker, want string }{
		"left uncommitted": {worker: farEdit, want: "Do the work"},
		"committed":        {worker: farEdit + "git commit -qam one; git commit -q --allow-empty -m two", want: "one two"},
		"squashed":         {worker: farEdit + "git reset -q --soft main; git commit -qam all", want: "all"},
		"amended":          {worker: farEdit + "git commit -qa --amend --no-edit", want: "Work of " + workerID},
		"dropped":          {worker: "git reset -q --hard main; " + farEdit, want: "Do the work"},
		"rebased":          {user: "git stash -qu; " + commit("later") + "git stash pop -q", worker: farEdit + "git commit -qam one; git rebase -q main", want: "one"},
		"merged": {
			user: "git stash -qu; " + commit("later") + "git stash pop -q", worker: farEdit + "git commit -qam one; git merge -q -m both main", want: "one both",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, uncommitted), "")
			r.prepare(link.PrepareRequest{})
			r.user(c.user)
			r.sync(link.From{})
			r.worker(c.worker)
			branch := r.deliver()
			equal(t, branch.Name, ownBranch)
			equal(t, strings.Contains(branch.Notice, "were left out"), name == "squashed")
			equal(t, r.subjects("main.."+ownBranch), c.want)
			lacks(t, r.user("git log -p -m "+ownBranch), "MINE")
			equal(t, r.diff().Diff, r.user("git diff main "+ownBranch)+"\n")
			equal(t, strings.Join(r.deliver().Commits, " "), strings.Join(branch.Commits, " "))
			r.apply()
			equal(t, r.user("sed -n '1p;$p' long.txt; cat scratch.txt staged.txt; test ! -e gone.txt"), "MINE\nfixed\nMINE\nMINE")
		})
	}
}

func TestChangesThatTheUserHasSinceCommittedStayAfterARebaseOrAMerge(t *testing.T) {
	for _, join := range []string{"rebase", "merge"} {
		r := newRig(t, newRepo(t, uncommitted), "")
		r.prepare(link.PrepareRequest{})
		r.user("git commit -qam mine")
		r.sync(link.From{})
		r.worker(farEdit + "git commit -qam fix; git " + join + " -q main")
		equal(t, r.user("git diff --name-only main "+r.deliver().Name), "long.txt")
		equal(t, r.user("git show "+ownBranch+":long.txt | sed -n '1p;$p'"), "MINE\nfixed")
	}
}

func TestWorkThatNeedsUncommittedChangesGetsNoBranch(t *testing.T) {
	for _, c := range []struct{ worker, file, after string }{
		{"echo more >>scratch.txt", "scratch.txt", "grep -q more scratch.txt"},
		{"sed s/MINE/OURS/ long.txt >b; mv b long.txt", "long.txt", "grep -q OURS long.txt"},
		{"git mv scratch.txt notes.txt", "notes.txt", "test -e notes.txt -a ! -e scratch.txt"},
		{"rm scratch.txt", "scratch.txt", "test ! -e scratch.txt"},
	} {
		t.Run(c.worker, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, uncommitted), "")
			r.prepare(link.PrepareRequest{})
			r.worker("echo fix >fix.txt")
			r.deliver()
			r.worker(c.worker)
			branch := r.deliver()
			equal(t, branch.Name+r.user("git branch --list 'earshot/*'"), "")
			contains(t, branch.Notice, "There is no branch, because the work changes what you had not committed: "+c.file)
			lacks(t, r.diff().Diff, "staged.txt")
			r.apply()
			r.user(c.after + "; test -e fix.txt -a -e staged.txt")
		})
	}
}

func TestCommitsAreTheUsersWithATrailer(t *testing.T) {
	for settings, want := range map[string]string{
		"": "User <user@example.com>|Earshot-Worker: " + workerID,
		"author = 'Bot <bot@example.com>'\ntrailer = 'Assisted-by: Earshot {{worker}}'": "Bot <bot@example.com>|Assisted-by: Earshot " + workerID,
		"trailer = ''": "User <user@example.com>|",
	} {
		r := newRig(t, newRepo(t, "git config user.name User; git config user.email user@example.com"), "[workspace]\n"+settings)
		r.prepare(link.PrepareRequest{})
		r.worker(commit("own") + "echo more >>a.txt")
		branch := r.deliver()
		equal(t, r.user("git log --format='%an <%ae>|%(trailers:separator=;)' main.."+branch.Name), want+"\n"+want)
		equal(t, r.subjects("main.."+branch.Name), "own Do the work")
		equal(t, r.worker("git status --porcelain; git rev-parse HEAD"), branch.Commits[1])
	}
}

func TestWhatGitWouldDropComesBackOrIsNamed(t *testing.T) {
	r := newRig(t, newRepo(t, `printf '.env.*\n*.log\nbuild/\nnode_modules/\nlocal.json\n' >.gitignore; git add .; git commit -qm ignore; echo {} >local.json`),
		"workspace.copy = ['local.json']")
	r.prepare(link.PrepareRequest{})
	r.worker("mkdir -p node_modules/x build; touch node_modules/x/y build/z")
	equal(t, r.deliver().Notice, "")
	_, err := r.file(write("build/page.html", "page"))
	check(t, err)
	r.worker("echo PORT=1 | tee .env >.env.test; echo found >notes.log")
	branch := r.deliver()
	equal(t, branch.Stat+branch.Notice, "Ignored by git, so they stay in the Worker's clone: build/page.html, .env, .env.test, notes.log.")

	r.worker(`git init -q empty; echo 1 >empty/file; git init -q 'a tool'; git init -q 'a tool/deep'; echo 2 >'a tool/deep/file'
		git init -q added; (cd added; ` + commit("inner") + `); git add added 2>/dev/null; git commit -qm added
		echo x >>a.txt; git stash -q; git switch -qc side; ` + commit("side") + "git switch -q -")
	branch = r.deliver()
	equal(t, r.user("git ls-tree -r --name-only "+branch.Name+" | tr '\\n' ,"), ".gitignore,a tool/deep/file,a.txt,added/inner.txt,empty/file,")
	lacks(t, r.user("git log --raw "+branch.Name), "160000")
	for _, want := range []string{"not the history", "A stash stays", "a branch that is not checked out"} {
		contains(t, branch.Notice, want)
	}
}

func TestASubmodulesPointerMovesOnlyWhereItCanBeFollowed(t *testing.T) {
	lib := newRepo(t, commit("second"))
	r := newRig(t, newRepo(t, "git -c protocol.file.allow=always submodule -q add "+lib+" lib; git commit -qm lib"), "")
	r.prepare(link.PrepareRequest{})
	r.user("git -C lib checkout -q HEAD~; git commit -qam back")
	r.sync(link.From{})
	r.worker("git rebase -q main; echo fix >fix.txt")
	equal(t, r.user("git diff --name-only main "+r.deliver().Name), "fix.txt")

	r.worker("echo edit >>lib/a.txt")
	contains(t, r.deliver().Notice, "inside submodules stay in the Worker's clone: lib.")
	r.worker("git -C lib commit -qam edit; git commit -qam bump")
	contains(t, r.deliver().Notice, "inside submodules")
	equal(t, r.user("git diff --name-only main "+ownBranch), "fix.txt")
	_, err := r.tryRemoveClone()
	refused(t, err, "submodule")
}

func TestAFileUnderAFilterIsNeverCommittedWithoutIt(t *testing.T) {
	for name, setup := range map[string]string{
		"any": "git config filter.turn.clean 'tr a-z n-za-m'; git config filter.turn.smudge 'tr a-z n-za-m'; echo '*.bin filter=turn' >.gitattributes",
		"lfs": "git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null",
	} {
		t.Run(name, func(t *testing.T) {
			if name == "lfs" {
				testenv.Program(t, "git-lfs")
			}
			r := newRig(t, newRepo(t, setup+"; echo old | tee old.bin >moved.bin; echo other >>moved.bin; git add .; git commit -qm data"), "")
			r.prepare(link.PrepareRequest{})
			r.worker("echo changed >old.bin; echo new >new.bin; git add .; git commit -qm data; git mv moved.bin there.bin; echo fix >fix.txt")
			branch := r.deliver()
			contains(t, branch.Notice, "under a filter such as LFS: new.bin, old.bin.")
			equal(t, r.user("git log --format= --name-only main.."+branch.Name+" | xargs"), "fix.txt there.bin")
			r.apply()
			equal(t, r.user("cat old.bin new.bin there.bin | xargs"), "changed new old other")
			r.worker("echo again >old.bin")
			r.deliver()
			r.apply()
			equal(t, r.user("cat old.bin"), "again")
		})
	}
}

func TestOnlyWhatIsLeftOfTheUncommittedChangesCounts(t *testing.T) {
	r := newRig(t, newRepo(t, replace("two", "DEBUG", "a.txt")), "")
	r.prepare(link.PrepareRequest{})
	r.user(replace("DEBUG", "clean", "a.txt") + "git commit -qam clean")
	r.sync(link.From{})
	r.worker(commit("fix") + "git reset -q --soft main; git commit -qm squashed")
	contains(t, r.deliver().Notice, "There is no branch")
	r.worker("git reset -q --hard main~; " + replace("two", "fixed", "a.txt"))
	branch := r.deliver()
	equal(t, branch.Name+branch.Notice, ownBranch)
}

func TestWorkIsNotLostByLookingAtAnotherBranch(t *testing.T) {
	r := newRig(t, newRepo(t, "git switch -qc other; "+commit("other")+"git switch -q main"), "")
	r.prepare(link.PrepareRequest{})
	r.sync(link.From{Branch: "other"})
	r.worker("git switch -q other")
	equal(t, r.deliver().Stat, "")
	r.worker("git switch -qc try main; " + commit("fix") + "git switch -q " + ownBranch + "; git merge -q try")
	r.deliver()
	equal(t, r.deliver().Notice, "")
	r.worker("git branch -qD try; git switch -q main")
	_, err := r.tryDeliver()
	refused(t, err, "switch back")
	equal(t, r.subjects("main.."+ownBranch), "fix")
}

func TestAnyNameAndAnyChangeOfKindComesBack(t *testing.T) {
	r := newRig(t, newRepo(t, "mkdir d docs; touch d/x docs/x f; git add .; git commit -qm kinds; touch ' \"é' :colon"), "")
	r.prepare(link.PrepareRequest{})
	const state = "git ls-files --stage"
	r.worker(`rm -r d f; touch d; mkdir f; touch f/y; mv docs manual; ln -s manual docs
		for name in -dash 'a b' "q'\"" é ':(x)' 'st*r' 'back\slash' $'l\nb' $'t\tb'; do echo 1 >"./$name"; done`)
	equal(t, r.deliver().Notice, "")
	r.apply()
	equal(t, r.user("git add .; "+state), r.worker(state))
}

func TestNoAmendPutsUncommittedChangesInAPersonsCommit(t *testing.T) {
	for name, amend := range map[string]string{
		"folded in":    "git reset -q --soft HEAD~; git commit -q --amend --no-edit",
		"left on top":  "git commit -q --amend -m more",
		"after a move": "git commit -qm more; git reset -q --soft HEAD~2; git commit -q --amend --no-edit",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, "git config user.name User; echo MINE >scratch.txt"), "")
			r.prepare(link.PrepareRequest{})
			r.worker(commit("fix"))
			r.user("git switch -q " + r.deliver().Name + "; echo better >fix.txt; git commit -qa --amend --no-edit; git switch -q main")
			r.sync(link.From{})
			r.worker("echo more >more.txt; git add .; " + amend)
			branch := r.deliver()
			equal(t, r.user("git ls-tree --name-only "+branch.Name+" | xargs"), "a.txt fix.txt more.txt")
			equal(t, r.user("git log -1 --format=%an "+branch.Name), "User")
		})
	}
}

func TestAnUncommittedFileIsKnownAfterAMoveAndASquash(t *testing.T) {
	r := newRig(t, newRepo(t, "mkdir src; seq 9 >src/code.txt; git add .; git commit -qm src; echo MINE >src/notes.txt"), "")
	r.prepare(link.PrepareRequest{})
	r.worker("git mv src lib; git reset -q --soft main; git commit -qm all")
	contains(t, r.deliver().Notice, "There is no branch, because the work changes what you had not committed: lib/notes.txt")
}

func TestChangesThatTheUserCommitsAndTakesBackLeaveTheBranch(t *testing.T) {
	r := newRig(t, newRepo(t, uncommitted), "")
	r.prepare(link.PrepareRequest{})
	r.worker(farEdit + "git commit -qam fix")
	for _, step := range []string{"git add .; git commit -qm mine", "git revert --no-edit HEAD"} {
		r.user(step)
		r.sync(link.From{})
		r.worker("git merge -q --no-edit main")
		branch := r.deliver()
		equal(t, branch.Name+branch.Notice, ownBranch)
		equal(t, r.user("git diff --numstat main "+ownBranch+" | xargs"), "1 1 long.txt")
	}
}
