package runner_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/link"
)

func (r *rig) applyAs(req link.ApplyRequest) (link.Patch, error) {
	req.Worker = r.id
	return r.Apply(r.t.Context(), req)
}

func replace(old, with, file string) string {
	return fmt.Sprintf("sed 's/^%s$/%s/' %s >b; cat b >%[3]s; rm b\n", old, with, file)
}

func TestApplyMergesThreeWays(t *testing.T) {
	r := newRig(t, newRepo(t, "seq 9 >n.txt; seq 50 >old.txt; echo 'crlf.txt eol=crlf' >.gitattributes; printf 'a\\r\\n' >crlf.txt; git add . 2>/dev/null; git commit -qm n"), "")
	r.prepare(link.PrepareRequest{})
	r.worker(replace("5", "five", "n.txt") + "git mv old.txt new.txt; printf 'b\\r\\n' >>crlf.txt; chmod +x a.txt; ln -s n.txt link")
	r.deliver()
	r.user(replace("3", "three", "n.txt") + "echo 51 >>old.txt; chmod 600 n.txt")
	r.apply()
	equal(t, r.user("xargs <link; tail -1 new.txt; test -x a.txt -a ! -e old.txt; find n.txt -perm 600; tr '\\r\\n' rn <crlf.txt"),
		"1 2 three 4 five 6 7 8 9\n51\nn.txt\narnbrn")
}

func TestASecondApplyBringsWhatTheFilesLack(t *testing.T) {
	for name, between := range map[string]struct{ user, worker string }{
		"left as it was":    {},
		"thrown away":       {user: "git checkout -q .; git clean -qf"},
		"committed":         {user: "git add .; git commit -qm taken"},
		"and rebased":       {user: "git add .; git commit -qm taken", worker: "git rebase -q main 2>/dev/null"},
		"merged instead":    {user: "git checkout -q .; git clean -qf; git merge -q " + ownBranch},
		"main has moved on": {user: commit("later"), worker: "git rebase -q main"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, ""), "")
			r.prepare(link.PrepareRequest{})
			r.worker(replace("two", "2", "a.txt") + "echo new >new.txt")
			r.deliver()
			r.apply()
			r.user(between.user)
			r.sync(link.From{})
			r.worker(between.worker + "\n" + replace("2", "II", "a.txt"))
			r.deliver()
			r.apply()
			equal(t, r.user("cat a.txt new.txt | xargs"), "one II three new")
		})
	}
}

func TestApplyTakesOnlyWhatWasReviewed(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker(commit("seen"))
	r.deliver()
	seen := r.diff().Commit
	r.worker(commit("unseen"))
	r.deliver()
	_, err := r.tryApply()
	refused(t, err, "has changed since its last diff")
	_, err = r.applyAs(link.ApplyRequest{Reviewed: r.user("git rev-parse main")})
	refused(t, err, "is no state of the work")
	_, err = r.applyAs(link.ApplyRequest{Reviewed: seen[:12]})
	check(t, err)
	equal(t, r.user("ls | xargs"), "a.txt seen.txt")

	r.diff()
	r.user("git worktree add -q ../other " + ownBranch + "; cd ../other; " + commit("person"))
	_, err = r.tryApply()
	refused(t, err, "has changed since its last diff")
	equal(t, strings.Join(r.diff().Files, " "), "person.txt seen.txt unseen.txt")
	equal(t, strings.Join(r.apply().Files, " "), "person.txt unseen.txt")
}

func TestApplyCommitsTheWorkAndNothingElse(t *testing.T) {
	for name, before := range map[string]string{"on its base": "", "on later commits": "git commit -q --allow-empty -m later --only"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, uncommitted), "")
			r.prepare(link.PrepareRequest{})
			r.worker(commit("own") + farEdit)
			r.deliver()
			head, status := r.user(before+"\ngit rev-parse HEAD"), r.user("git status --porcelain")
			patch, err := r.applyAs(link.ApplyRequest{Commit: true})
			check(t, err)
			equal(t, r.user("git rev-parse HEAD; git status --porcelain"), patch.Committed+"\n "+status)
			equal(t, r.subjects(head+"..main"), "own Do the work")
			lacks(t, r.user("git log -p"), "MINE")
			_, err = r.applyAs(link.ApplyRequest{Commit: true})
			refused(t, err, "already in your files")

			r.worker(replace("fixed", "mended", "long.txt"))
			r.deliver()
			r.user("git add long.txt")
			_, err = r.applyAs(link.ApplyRequest{Commit: true})
			refused(t, err, "staged changes")
			equal(t, r.user("git reset -q long.txt; tail -1 long.txt"), "fixed")
			r.apply()
			_, err = r.applyAs(link.ApplyRequest{Commit: true})
			check(t, err)
			equal(t, r.user("git rev-list --count "+head+"..main; git show main:long.txt | tail -1"), "3\nmended")
		})
	}
}

func TestTheFirstCommitOfARepositoryCanBeAWorkers(t *testing.T) {
	r := newRig(t, filepath.Join(newRepo(t, "git init -q new; echo draft >new/draft"), "new"), "")
	r.prepare(link.PrepareRequest{})
	r.worker(commit("scaffold"))
	r.deliver()
	_, err := r.applyAs(link.ApplyRequest{Commit: true})
	check(t, err)
	equal(t, r.user("git ls-files; git status --porcelain"), "scaffold.txt\n?? draft")
}

func TestApplyFindsAFileThatIsNotAtItsPath(t *testing.T) {
	for user, file := range map[string]string{"git mv out/n.txt n.txt; git commit -qm moved": "n.txt", "git sparse-checkout set in": "out/n.txt"} {
		r := newRig(t, newRepo(t, "mkdir out; seq 9 >out/n.txt; git add .; git commit -qm n"), "")
		r.prepare(link.PrepareRequest{})
		r.worker("echo more >>out/n.txt")
		r.deliver()
		r.user(user)
		r.apply()
		equal(t, r.user("xargs <"+file), "1 2 3 4 5 6 7 8 9 more")
	}
}

func TestApplyLeavesWhatTheUserHasReverted(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	for name, user := range []string{commit("later"), "git revert --no-edit HEAD"} {
		r.worker(commit(fmt.Sprint("work", name)))
		r.deliver()
		r.user(user)
		_, err := r.applyAs(link.ApplyRequest{Commit: true})
		check(t, err)
	}
	equal(t, r.user("git status --porcelain; ls | xargs"), "a.txt later.txt work1.txt")
}

func TestASecondCommitHasAllThatAnAmendChanged(t *testing.T) {
	for _, before := range []string{"", commit("later")} {
		r := newRig(t, newRepo(t, ""), "")
		r.prepare(link.PrepareRequest{})
		r.user(before)
		for _, round := range []string{"touch junk.txt; git add .; " + commit("fix"), "git mv junk.txt kept.txt; git commit -q --amend --no-edit"} {
			r.worker(round)
			r.deliver()
			_, err := r.applyAs(link.ApplyRequest{Commit: true})
			check(t, err)
		}
		equal(t, r.user("git status --porcelain; git ls-files junk.txt kept.txt"), "kept.txt")
	}
}
