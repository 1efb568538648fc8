package runner_test

import (
	"path/filepath"
	"testing"

	"earshot/internal/link"
)

// A pushRig is a rig whose repository has a real remote, and a Worker.
type pushRig struct {
	*rig
	remote string
}

const ownBranch = "earshot/" + workerID

func newPushRig(t *testing.T, script, settings string) pushRig {
	t.Parallel()
	remote := filepath.Join(t.TempDir(), "remote.git")
	dir := newRepo(t, "git clone -q --bare . "+remote+"; git remote add origin https://git.example/acme/app.git\n"+
		"git config url."+remote+".insteadOf https://git.example/acme/app.git\n"+script)
	r := pushRig{newRig(t, dir, settings), remote}
	r.prepare(link.PrepareRequest{})
	return r
}

func (r pushRig) there(command string) string { return sh(r.t, r.remote, "git "+command) }

// fromAfar gives a second Worker a task from a channel.
func (r pushRig) fromAfar(from link.From) pushRig {
	r = pushRig{r.as("wkr_afar"), r.remote}
	r.prepare(link.PrepareRequest{Fresh: true, From: from})
	return r
}

func (r pushRig) push(branch string) (link.Push, error) { return r.pushInto(branch, "main") }

func (r pushRig) pushInto(branch, base string) (link.Push, error) {
	r.deliver()
	request := link.PushRequest{Fence: r.fence(), Repo: "Acme/App", Host: link.CodeHost{Name: "github"}, Branch: branch, Base: base}
	plan, err := r.PlanPush(r.t.Context(), request)
	if err != nil {
		return plan, err
	}
	request.Commit = plan.Commit
	return r.Push(r.t.Context(), request)
}

func (r pushRig) mustPush(branch string) link.Push {
	r.t.Helper()
	push, err := r.push(branch)
	check(r.t, err)
	return push
}

func TestAPushHasNothingOfTheUsersOwn(t *testing.T) {
	r := newPushRig(t, "echo MINE >unpushed.txt; git add .; git commit -qm MINE; git tag -am MINE v1; git config push.followTags true\n"+
		"sed -i.bak s/one/MINE/ a.txt", "")
	r.worker("sed s/three/THREE/ a.txt >b; mv b a.txt")
	first := r.mustPush(ownBranch)
	equal(t, r.there("show "+ownBranch+":a.txt"), "one\ntwo\nTHREE")

	r.open()
	equal(t, r.mustPush(ownBranch), link.Push{Commit: first.Commit, UpToDate: true})
	r.worker("echo new >new.txt; git add .; git commit -q --amend -m Again")
	r.mustPush(ownBranch)
	equal(t, r.there("log --format=%s "+ownBranch), "Again\nfirst")

	r.worker("echo more >>unpushed.txt")
	_, err := r.push(ownBranch)
	refused(t, err, "never pushed")
	lacks(t, r.there("cat-file --batch-all-objects --batch"), "MINE")
}

func TestAPushNeverOverridesAnyone(t *testing.T) {
	r := newPushRig(t, "git push -q origin main:sam/sums main:ann/sums", "")
	r.config.PushBranches = map[string][]string{"github": {"sam/*", "main"}, "gitlab": {"ann/*"}}
	_, err := r.push(ownBranch)
	refused(t, err, "nothing has been changed")
	r.worker("echo four >>a.txt")
	for branch, want := range map[string]string{"main": "default branch", "ann/sums": "push_branches", "sam/new": "may be made", "a:b": "not a branch"} {
		_, err := r.push(branch)
		refused(t, err, want)
	}
	_, err = r.Push(t.Context(), link.PushRequest{Fence: fence, Repo: "acme/app", Branch: ownBranch, Base: "main", Commit: "another"})
	refused(t, err, "nothing was pushed")
	equal(t, r.mustPush("sam/sums").Commit, r.user("git rev-parse "+ownBranch))

	theirs := r.user("c=$(git commit-tree -m Theirs -p " + ownBranch + " " + ownBranch + "^{tree}); git push -q origin $c:sam/sums; echo $c")
	r.worker("echo five >>a.txt")
	_, err = r.push("sam/sums")
	refused(t, err, "someone else has pushed")
	equal(t, r.there("rev-parse sam/sums"), theirs)
}

func TestAPushNamesTheCIConfigurationThatItTouches(t *testing.T) {
	r := newPushRig(t, "mkdir -p .github/workflows; echo on >.github/workflows/ci.yml; git add .; git commit -qm CI; git push -q origin main", "")
	r.worker("echo docs >.github/README.md")
	equal(t, r.mustPush(ownBranch).CI, "")
	r.worker("git mv .github/workflows/ci.yml off.yml; echo x >Jenkinsfile; git add .; git commit -qm Add; git rm -q Jenkinsfile")
	equal(t, r.mustPush(ownBranch).CI, ".github/workflows/ci.yml, Jenkinsfile")
}

func TestARemotesFullDiskIsNotTakenForOurs(t *testing.T) {
	r := newPushRig(t, "", "")
	r.worker("echo four >>a.txt")
	const complain = `printf '#!/bin/sh\necho No space left on device: the disk is full >&2; exit 1\n' >hooks/pre-receive`
	sh(t, r.remote, "mkdir -p hooks; "+complain+"; chmod +x hooks/pre-receive")
	_, err := r.push(ownBranch)
	refused(t, err, "No space left on device")

	r.user("git config remote.origin.uploadpack " + filepath.Join(r.remote, "hooks", "pre-receive"))
	_, err = r.push(ownBranch)
	refused(t, err, "No space left on device")
}

func TestAfterARebaseAPushReplacesOnlyEarshotsOwnCommits(t *testing.T) {
	r := newPushRig(t, "", "")
	r.worker(commit("fix"))
	r.mustPush(ownBranch)
	rebase := func(name string) {
		r.colleague(commit(name) + "git push -q")
		r.sync(link.From{})
		r.worker("git rebase -q main; " + commit("after-"+name))
	}
	rebase("second")
	r.mustPush(ownBranch)
	equal(t, r.there("log --reverse --format=%s "+ownBranch+" | xargs"), "first second fix after-second")

	// A push between the plan and the push is not overwritten.
	rebase("third")
	r.deliver()
	request := link.PushRequest{Fence: fence, Repo: "acme/app", Branch: ownBranch, Base: "main"}
	plan, err := r.PlanPush(t.Context(), request)
	check(t, err)
	theirs := r.colleague("git switch -q " + ownBranch + "; " + commit("person") + "git push -q; git rev-parse HEAD")
	request.Commit = plan.Commit
	_, err = r.Push(t.Context(), request)
	refused(t, err, "call sync")
	equal(t, r.there("rev-parse "+ownBranch), theirs)

	contains(t, r.sync(link.From{}), "git merge "+theirs[:12])
	r.worker("git cherry-pick " + theirs + " >/dev/null; " + commit("last"))
	pushed := r.mustPush(ownBranch)
	r.there("merge-base --is-ancestor " + theirs + " " + ownBranch)
	r.there("merge-base --is-ancestor main " + ownBranch)
	equal(t, r.there("rev-parse "+ownBranch+"^{tree}"), r.worker("git rev-parse HEAD^{tree}"))
	equal(t, r.mustPush(ownBranch), link.Push{Commit: pushed.Commit, UpToDate: true})
}

func TestAWorkerGoesOnFromACommitOnItsPullRequest(t *testing.T) {
	for name, before := range map[string]string{"clean": "", "with changes of the user's": commit("unpushed") + "echo draft >draft.txt"} {
		t.Run(name, func(t *testing.T) {
			r := newPushRig(t, before, "")
			r.worker(commit("fix"))
			r.mustPush(ownBranch)
			theirs := r.colleague("git switch -q " + ownBranch + "; " + commit("person") + "git push -q; git rev-parse HEAD")
			contains(t, r.sync(link.From{}), "now goes on from there")
			r.worker(commit("more"))
			r.mustPush(ownBranch)
			equal(t, r.there("rev-parse "+ownBranch+"~"), theirs)

			r.colleague(commit("later") + "git push -q")
			r.sync(link.From{})
			r.worker("git rebase -q origin/main; " + commit("last"))
			r.mustPush(ownBranch)
			equal(t, r.there("log --first-parent --reverse --format=%s main.."+ownBranch+" | xargs"),
				"fix person more Merge main into "+ownBranch+" last")
			equal(t, r.there("diff --name-only main "+ownBranch+" | xargs"), "fix.txt last.txt more.txt person.txt")
			equal(t, r.deliver().Name, ownBranch)
		})
	}
}

func TestAConflictWithTheBaseIsFound(t *testing.T) {
	r := newPushRig(t, "", "")
	find := func() link.Conflict {
		conflict, err := r.FindConflict(t.Context(), link.ConflictRequest{Worker: workerID})
		check(t, err)
		return conflict
	}
	r.worker("echo ours >a.txt")
	equal(t, find(), link.Conflict{})
	pushed := r.mustPush(ownBranch)
	r.colleague(commit("harmless") + "git push -q")
	equal(t, find(), link.Conflict{})
	r.colleague("echo theirs >a.txt; git commit -qam theirs; git push -q")
	equal(t, find(), link.Conflict{Commit: pushed.Commit, Base: "main", Files: "a.txt"})
	contains(t, r.sync(link.From{}), "conflicts with origin/main in a.txt")
}

func TestAWorkerGoesOnFromTheMergeOfItsWork(t *testing.T) {
	for _, how := range []string{"--squash", "--no-ff --no-commit"} {
		t.Run(how, func(t *testing.T) {
			r := newPushRig(t, "echo draft >draft.txt", "")
			r.worker(commit("fix") + "echo second >fix.txt")
			r.mustPush(ownBranch)
			merge := r.colleague("git merge -q " + how + " origin/" + ownBranch + " >/dev/null 2>&1; git commit -qm merged; git push -q; git rev-parse HEAD")
			r.user("git pull -q --ff-only origin main")
			contains(t, r.sync(link.From{}), "What you have delivered is now on origin/main.")
			r.worker("echo third >fix.txt")
			equal(t, r.user("git rev-parse "+r.deliver().Name+"~"), merge)
			r.apply()
			equal(t, r.user("cat fix.txt"), "third")
		})
	}
}

func TestAShallowOrPartialCloneKeepsUp(t *testing.T) {
	for _, how := range []string{"--depth=1", "--filter=blob:none"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			const edits = "for n in 1 2; do echo $n >>a.txt; git commit -qam $n; done; "
			remote, dir := t.TempDir(), t.TempDir()
			sh(t, remote, "git clone -q --bare "+newRepo(t, edits)+" .; git config uploadpack.allowFilter true")
			sh(t, dir, "git clone -q -o up "+how+" file://"+remote+" .; git remote set-url up https://git.example/acme/app.git\n"+
				"git config url.file://"+remote+".insteadOf https://git.example/acme/app.git")
			r := pushRig{newRig(t, dir, ""), remote}
			r.prepare(link.PrepareRequest{})
			r.worker(replace("one", "fixed", "a.txt") + "git commit -qam fix")
			r.colleague(edits + "git push -q")
			r.mustPush(ownBranch)
			contains(t, r.sync(link.From{}), "(2 new)")
			r.worker("git rebase -q main")
			r.mustPush(ownBranch)
			equal(t, r.there("rev-parse "+ownBranch+"~"), r.there("rev-parse main"))
			r.removeClone()
		})
	}
}

func TestWhatAPersonTakesOffAPullRequestStaysOff(t *testing.T) {
	for name, c := range map[string]struct{ person, files string }{
		"the last commit": {"git reset -q --hard HEAD~", "fix.txt last.txt person.txt"},
		"their own":       {"git rebase -q --onto HEAD~2 HEAD~", "fix.txt last.txt more.txt"},
		"a file":          {"git rm -q fix.txt; git commit -q --amend --no-edit", "last.txt more.txt person.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPushRig(t, "", "")
			r.worker(commit("fix"))
			r.mustPush(ownBranch)
			r.colleague("git switch -q " + ownBranch + "; " + commit("person") + "git push -q")
			r.sync(link.From{})
			r.worker(commit("more"))
			r.mustPush(ownBranch)
			r.colleague("git switch -q " + ownBranch + "; " + c.person + "; git push -qf")
			_, err := r.push(ownBranch)
			refused(t, err, "call sync")
			contains(t, r.sync(link.From{}), "now goes on from there")
			r.worker(commit("last"))
			branch := r.deliver()
			equal(t, branch.Name+branch.Notice, ownBranch)
			r.mustPush(ownBranch)
			equal(t, r.there("diff --name-only main "+ownBranch+" | xargs"), c.files)
		})
	}
}

func TestASquashGoesOnTopOfAPersonsCommitAsOneStep(t *testing.T) {
	r := newPushRig(t, "", "")
	r.worker(commit("fix"))
	r.mustPush(ownBranch)
	theirs := r.colleague("git switch -q " + ownBranch + "; " + commit("person") + "git push -q; git rev-parse HEAD")
	r.sync(link.From{})
	r.worker(commit("more") + "git reset -q --soft main; git commit -qm all")
	r.mustPush(ownBranch)
	equal(t, r.there("log --format=%s --name-only "+theirs+".."+ownBranch+" | xargs"), "Revise the work more.txt")
}

func TestNothingIsPushedToANamesakeOnAnotherHost(t *testing.T) {
	r := newPushRig(t, "", "")
	r.user("git remote set-url origin git@github.example:acme/app.git")
	r.worker("echo four >>a.txt")
	_, err := r.PlanPush(t.Context(), link.PushRequest{
		Fence: r.fence(), Repo: "acme/app", Host: link.CodeHost{Name: "gitlab", Server: "gitlab.com"}, Branch: ownBranch, Base: "main",
	})
	refused(t, err, "no remote for acme/app on gitlab.com")
}

func TestTheUsersPushOptionsStayHome(t *testing.T) {
	// This remote takes no push that has any.
	r := newPushRig(t, "git config push.pushOption merge_request.auto_merge", "")
	r.worker("echo four >>a.txt")
	equal(t, r.mustPush(ownBranch).Commit, r.there("rev-parse "+ownBranch))
}
