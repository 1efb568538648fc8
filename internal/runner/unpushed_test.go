package runner_test

import (
	"testing"

	"earshot/internal/link"
)

const longFile = "seq 100 >long.txt; git add .; git commit -qm long; git push -q origin main; git fetch -q origin\n"

func TestNoRebaseOrMergePublishesAnUnpushedCommit(t *testing.T) {
	const topic = "git switch -qc topic; "
	for name, c := range map[string]struct{ user, worker string }{
		"rebased on the remote":  {commit("PRIVATE"), "git rebase -q origin/main"},
		"rebased off a topic":    {topic + commit("PRIVATE"), "git rebase -q main"},
		"merged with the remote": {commit("PRIVATE"), "git merge -q --no-edit origin/main"},
		"merged with the user's": {"git branch topic; " + commit("PRIVATE") + "git switch -q topic", "git merge -q --no-edit main"},
		"squashed":               {commit("PRIVATE"), "git rebase -q origin/main; git reset -q --soft origin/main; git commit -qm all"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPushRig(t, c.user, "")
			r.worker(commit("fix"))
			r.mustPush(ownBranch)
			r.colleague(commit("theirs") + "git push -q")
			r.sync(link.From{})
			r.worker(c.worker)
			r.mustPush(ownBranch)
			equal(t, r.there("diff --name-only main..."+ownBranch), "fix.txt")
			lacks(t, r.there("cat-file --batch-all-objects --batch"), "PRIVATE")
		})
	}
}

func TestNoWayOfComingByAnUnpushedCommitPublishesIt(t *testing.T) {
	const afar = "earshot/wkr_afar"
	for name, meet := range map[string]func(first, r pushRig){
		"a named branch": func(_, r pushRig) {
			r.sync(link.From{Branch: "main"})
			r.worker("git rebase -q main")
		},
		"a pick": func(_, r pushRig) {
			r.user(commit("PRIVATE2") + commit("PRIVATE3"))
			r.sync(link.From{Branch: "main"})
			r.worker("git cherry-pick main~2")
		},
		"a squash": func(_, r pushRig) {
			r.sync(link.From{Branch: "main"})
			r.worker("git rebase -q main; git reset -q --soft origin/main; git commit -qm all")
		},
		"another Worker": func(first, r pushRig) {
			first.colleague(commit("theirs") + "git push -q")
			first.sync(link.From{})
			first.worker(commit("fix") + "git rebase -q origin/main")
			first.deliver()
			r.sync(link.From{Worker: workerID})
			r.worker("git merge -q --no-edit " + ownBranch)
		},
		"the user's rebase": func(_, r pushRig) {
			r.deliver()
			r.user("git rebase -q main " + afar + "; git switch -q main")
			r.sync(link.From{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			first := newPushRig(t, commit("PRIVATE"), "")
			r := first.fromAfar(link.From{})
			r.worker(commit("fix"))
			meet(first, r)
			equal(t, r.mustPush(afar).LeftOut, "PRIVATE.txt")
			equal(t, r.there("diff --name-only main..."+afar), "fix.txt")
			lacks(t, r.there("cat-file --batch-all-objects --batch"), "PRIVATE")
		})
	}
}

func TestWorkOnAnUnpushedCommitIsRefusedInAnyShapeUntilItStandsAlone(t *testing.T) {
	r := newPushRig(t, commit("PRIVATE")+"git fetch -q origin", "")
	for _, shape := range []string{"echo more >>PRIVATE.txt", "git reset -q --soft origin/main; git commit -qm all", "git mv PRIVATE.txt b.txt"} {
		r.worker(shape)
		_, err := r.push(ownBranch)
		refused(t, err, "never pushed")
	}
	r.worker("git reset -q --hard origin/main; " + commit("fix"))
	r.mustPush(ownBranch)
	lacks(t, r.there("cat-file --batch-all-objects --batch"), "PRIVATE")
}

func TestWorkAmendedIntoAnUnpushedCommitIsPushedWithoutIt(t *testing.T) {
	r := newPushRig(t, commit("PRIVATE"), "")
	r.worker("echo fix >fix.txt; git add .; git commit -q --amend --no-edit; " + commit("test"))
	r.mustPush(ownBranch)
	equal(t, r.there("diff --name-only main "+ownBranch+" | xargs"), "fix.txt test.txt")
	lacks(t, r.there("cat-file --batch-all-objects --batch"), "PRIVATE")
}

func TestWorkThatTheUserHasCommittedIsStillPushed(t *testing.T) {
	const amend = "echo PRIVATE >p.txt; git add .; git commit -q --amend --no-edit"
	for name, c := range map[string]struct {
		committed    bool
		user, worker string
	}{
		"with --commit":           {committed: true},
		"and amended":             {committed: true, user: amend, worker: "git rebase -q main"},
		"by hand":                 {user: "git add .; git commit -qm PRIVATE", worker: "git rebase -q main"},
		"beside a change of ours": {user: replace("20", "PRIVATE", "long.txt") + "git commit -qam PRIVATE", worker: "git rebase -q main"},
	} {
		for _, published := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				r := newPushRig(t, longFile, "")
				r.worker(replace("2", "two", "long.txt") + "git commit -qam fix")
				if r.deliver(); published {
					r.mustPush(ownBranch)
				}
				_, err := r.applyAs(link.ApplyRequest{Commit: c.committed})
				check(t, err)
				r.user(c.user)
				r.sync(link.From{})
				r.worker(c.worker + " 2>/dev/null")
				r.mustPush(ownBranch)
				equal(t, r.there("log --format=%s --name-only main.."+ownBranch+" | xargs"), "fix long.txt")
				r.worker(commit("more"))
				r.mustPush(ownBranch)
				equal(t, r.there("log --reverse --format=%s --name-only main.."+ownBranch+" | xargs"), "fix long.txt more more.txt")
				lacks(t, r.there("cat-file --batch-all-objects --batch"), "PRIVATE")
			})
		}
	}
}

func TestUnpushedCommitsThatTheWorkLacksTakeNothingFromIt(t *testing.T) {
	for name, user := range map[string]string{
		"the same line among others": replace("one", "import", "a.txt") + "seq 9 >b.txt; git add .; git commit -qm mine",
		"the work, reworded":         "git merge -q --squash " + ownBranch + " >/dev/null; echo better >fix.txt; git commit -qam mine",
		"a conflict":                 replace("one", "other", "a.txt") + "git commit -qam mine",
	} {
		t.Run(name, func(t *testing.T) {
			r := newPushRig(t, "", "")
			r.worker(commit("fix"))
			r.deliver()
			r.user(user)
			r.sync(link.From{})
			r.worker(replace("one", "import", "a.txt"))
			equal(t, r.mustPush(ownBranch).Commit, r.user("git rev-parse "+ownBranch))
		})
	}
}

func TestCommitsThatHaveSinceLandedAreNotTakenBack(t *testing.T) {
	r := newPushRig(t, commit("mine"), "")
	r.worker(commit("fix"))
	r.colleague("echo mine >mine.txt; git add .; git commit -qm squashed; git push -q")
	r.sync(link.From{})
	r.worker("git rebase -q origin/main 2>/dev/null; echo more >>mine.txt")
	r.mustPush(ownBranch)
	equal(t, r.there("diff --numstat main "+ownBranch+" | xargs"), "1 0 fix.txt 1 0 mine.txt")
}

func TestABackportIsPushed(t *testing.T) {
	for name, c := range map[string]struct{ from, work, files string }{
		"picked":           {"release", "git cherry-pick -x origin/main", "hotfix.txt"},
		"merged":           {"release", commit("notes") + "git merge -q --no-edit origin/main", "hotfix.txt notes.txt"},
		"begun on main":    {"", "git reset -q --hard origin/release; git cherry-pick origin/main", "hotfix.txt"},
		"only what is new": {"", commit("notes"), "notes.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPushRig(t, "", "")
			r.colleague("git switch -qc release; " + commit("release") + "git switch -q main; " + commit("hotfix") + "git push -q origin main release")
			r = r.fromAfar(link.From{Branch: c.from})
			r.worker(c.work)
			_, err := r.pushInto("earshot/wkr_afar", "release")
			check(t, err)
			equal(t, r.there("diff --name-only release...earshot/wkr_afar | xargs"), c.files)
		})
	}
}

func commitLine(old, with string) string {
	return replace(old, with, "long.txt") + "git commit -qam '" + with + "'\n"
}

// keepBoth runs a git command that conflicts in long.txt, and settles that with both sides.
func keepBoth(command, rest string) string {
	return "! git " + command + " >/dev/null 2>&1; grep -v '^[<=>]\\{7\\}' long.txt >b; mv b long.txt; git add .\n" +
		"GIT_EDITOR=true git " + rest + " --continue >/dev/null 2>&1\n"
}

func TestWorkAndUnpushedCommitsArePartedWithinOneFile(t *testing.T) {
	const pull = "git pull -q origin main; "
	type change struct{ before, colleague, user, worker, more string }
	for name, c := range map[string]change{
		"the user amends": {
			before: commitLine("30", "PRIVATE"), user: replace("PRIVATE", "PRIVATE too", "long.txt") + "git commit -qa --amend --no-edit",
			worker: "git rebase -q --onto main HEAD~",
		},
		"the user settles a conflict": {
			before: commitLine("30", "PRIVATE"), colleague: commitLine("30", "theirs"), user: keepBoth("pull --rebase origin main", "rebase"),
			worker: "git rebase -q --onto main HEAD~",
		},
		"the Worker settles it in a rebase": {before: commitLine("30", "PRIVATE"), colleague: commitLine("30", "theirs"), worker: keepBoth("rebase origin/main", "rebase")},
		"the Worker settles it in a merge":  {before: commitLine("30", "PRIVATE"), colleague: commitLine("30", "theirs"), worker: keepBoth("merge origin/main", "merge")},
		"its own conflict in a rebase":      {colleague: commitLine("2", "theirs"), user: pull + commitLine("30", "PRIVATE"), worker: keepBoth("rebase main", "rebase")},
		"its own conflict in a merge":       {colleague: commitLine("2", "theirs"), user: pull + commitLine("30", "PRIVATE"), worker: keepBoth("merge main", "merge")},
		"a removal": {
			colleague: commitLine("2", "theirs"), user: pull + "grep -vx 30 long.txt >b; mv b long.txt; git commit -qam PRIVATE",
			worker: keepBoth("rebase main", "rebase"),
		},
		"the same line twice": {user: replace("50", "PRIVATE", "long.txt") + replace("30", "import", "long.txt") + "git commit -qam mine", worker: commitLine("30", "import"), more: "-30 +import"},
		"the same removal":    {user: "git rm -q a.txt; git commit -qm PRIVATE", worker: "git rm -q a.txt; git commit -qm gone", more: "-one -two -three"},
		"a pushed topic": {
			before:    "git switch -qc topic; " + commitLine("30", "topic") + "git push -q origin topic",
			colleague: commitLine("50", "theirs"), worker: "git rebase -q origin/main",
		},
		"a side branch of the work": {
			user: "git switch -qc try " + ownBranch + "; " + commitLine("30", "person") + "git branch -f " + ownBranch, more: "-30 +person",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPushRig(t, longFile+c.before, "")
			r.worker(commitLine("2", "fix"))
			r.mustPush(ownBranch)
			r.colleague(c.colleague + "git push -q")
			r.user(c.user)
			r.sync(link.From{})
			r.worker(c.worker)
			r.mustPush(ownBranch)
			changes := r.there("diff main..." + ownBranch + " | grep '^[-+][^-+]' | grep -vx -e -2 -e +fix | xargs")
			equal(t, changes, c.more)
			contains(t, r.there("show "+ownBranch+":long.txt"), "fix")
			lacks(t, r.there("cat-file --batch-all-objects --batch"), "PRIVATE")
		})
	}
}

func TestAMergeOfUnpushedCommitsKeepsAPersonsCommitInPlace(t *testing.T) {
	r := newPushRig(t, "", "")
	r.worker(commit("fix"))
	r.mustPush(ownBranch)
	theirs := r.colleague("git switch -q " + ownBranch + "; " + commit("person") + "git push -q; git rev-parse HEAD")
	r.user(commit("PRIVATE"))
	r.sync(link.From{})
	r.worker("git merge -q --no-edit main; echo better >person.txt")
	r.mustPush(ownBranch)
	equal(t, r.there("rev-parse "+ownBranch+"~"), theirs)
	equal(t, r.there("diff --name-only "+theirs+" "+ownBranch), "person.txt")
}

// takeWork has the user apply the work and commit it as their own, and the Worker go on from there.
func (r pushRig) takeWork() {
	r.t.Helper()
	r.deliver()
	r.apply()
	r.user(commitAll("PRIVATE"))
	r.sync(link.From{})
}

func commitAll(message string) string { return "\ngit add -A; git commit -qm '" + message + "'\n" }

func TestAnyWorkThatTheUserHasCommittedIsPushedWhole(t *testing.T) {
	for name, work := range map[string]string{
		"one line three times": commitLine("2", "aa") + commitLine("aa", "bb") + commitLine("bb", "cc"),
		"a line taken back":    "seq 3 >new.txt" + commitAll("new") + "seq 2 >new.txt" + commitAll("less"),
		"a mode":               commit("fix") + "chmod +x fix.txt a.txt" + commitAll("mode"),
		"an empty file":        commit("fix") + "touch empty" + commitAll("empty"),
		"a move":               commit("fix") + "git mv fix.txt moved.txt" + commitAll("move"),
		"a binary file":        "printf '\\0a' >data" + commitAll("data") + "printf '\\0b' >data" + commitAll("again"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newPushRig(t, longFile, "")
			r.worker(work)
			r.takeWork()
			r.mustPush(ownBranch)
			equal(t, r.there("rev-parse "+ownBranch+"^{tree}"), r.user("git rev-parse main^{tree}"))
			lacks(t, r.there("log "+ownBranch), "PRIVATE")
		})
	}
}

func TestAConflictInWorkThatTheUserHasCommittedLosesNoneOfIt(t *testing.T) {
	begin := func(t *testing.T) pushRig {
		r := newPushRig(t, longFile, "")
		r.worker(replace("80", "far", "long.txt") + commitLine("2", "fix") + commit("other"))
		r.takeWork()
		r.mustPush(ownBranch)
		r.colleague(commitLine("2", "theirs") + "git push -q")
		return r
	}
	for _, how := range []string{"rebase", "merge"} {
		t.Run("settled in the Worker's "+how, func(t *testing.T) {
			r := begin(t)
			r.sync(link.From{})
			r.worker(keepBoth(how+" origin/main", how))
			r.mustPush(ownBranch)
			equal(t, r.there("rev-parse "+ownBranch+"^{tree}"), r.worker("git rev-parse HEAD^{tree}"))
		})
	}
	t.Run("settled by the user", func(t *testing.T) {
		r := begin(t)
		r.user(keepBoth("pull --rebase origin main", "rebase"))
		r.sync(link.From{})
		r.worker("git reset -q --hard main")
		_, err := r.push(ownBranch)
		refused(t, err, "(in long.txt)")
	})
}

func TestACommitThatHasReachedTheRemoteInAnotherFormIsLeftAlone(t *testing.T) {
	for _, work := range []string{"echo limit >>a.txt", "git mv long.txt moved.txt", "head -50 long.txt >b; tail -50 long.txt >c; mv c long.txt"} {
		t.Run(work, func(t *testing.T) {
			r := newPushRig(t, longFile+commitLine("30", "limit"), "")
			r.colleague(commit("theirs") + "git push -q")
			r.user("git pull -q --rebase origin main; git push -q origin main")
			r.sync(link.From{})
			r.worker("git rebase -q origin/main 2>/dev/null; " + work)
			equal(t, r.mustPush(ownBranch).Commit, r.user("git rev-parse "+ownBranch))
		})
	}
}

func TestAnUnpushedCommitIsKnownWhenItIsSpreadOverSeveral(t *testing.T) {
	r := newPushRig(t, "git fetch -q origin; mkdir src docs; echo PRIVATE code >src/mine; echo PRIVATE notes >docs/mine"+commitAll("mine"), "")
	r.worker("echo fix | tee src/fix >docs/fix; git reset -q origin/main; git add src; git commit -qm code; git add docs; git commit -qm docs")
	equal(t, r.mustPush(ownBranch).LeftOut, "docs/mine, src/mine")
	lacks(t, r.there("cat-file --batch-all-objects --batch"), "PRIVATE")
}

func TestTheUsersLaterChangeToTheWorkIsLeftOut(t *testing.T) {
	r := newPushRig(t, "", "")
	r.worker("printf 'hello\\nreturn\\n' >new.txt")
	r.takeWork()
	r.user(replace("hello", "PRIVATE", "new.txt") + "echo return >mine.txt" + commitAll("later"))
	r.sync(link.From{})
	r.worker("git rebase -q main; " + commit("more"))
	equal(t, r.mustPush(ownBranch).LeftOut, "mine.txt, new.txt")
	equal(t, r.there("show "+ownBranch+":new.txt"), "hello\nreturn")
}
