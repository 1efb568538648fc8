package runner_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/link"
)

func hook(path, script string) string {
	return fmt.Sprintf("mkdir -p %s; cat >%s <<'HOOK'\n#!/bin/sh\n%s\nHOOK\nchmod +x %[2]s\n", filepath.Dir(path), path, script)
}

const noTodo = `if git diff --cached | grep '^+.*TODO'; then echo "no TODO, please"; exit 1; fi`

func TestAHookThatFailsGoesBackToTheWorker(t *testing.T) {
	for name, setup := range map[string]string{
		"in .git":           hook(".git/hooks/pre-commit", noTodo),
		"linked":            hook("scripts/check", noTodo) + "git add .; git commit -qm check; mkdir -p .git/hooks; ln -s $PWD/scripts/check .git/hooks/pre-commit",
		"tracked":           hook(".githooks/pre-commit", noTodo) + "git add .; git commit -qm check; git config core.hooksPath .githooks",
		"made by a tool":    hook(".husky/_/pre-commit", `. "$(dirname "$0")/h"`) + hook(".husky/_/h", noTodo) + "echo '*' >.husky/_/.gitignore; git config core.hooksPath .husky/_",
		"for every project": hook("../hooks/pre-commit", noTodo) + "git config core.hooksPath $PWD/../hooks",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, newRepo(t, setup+"\necho 'TODO of the user' >scratch.txt"), "")
			r.prepare(link.PrepareRequest{})
			for _, script := range []string{"echo TODO >b.txt", "git add .; ! git commit -qm b; git commit -qm b --no-verify"} {
				r.worker(script)
				_, err := r.tryDeliver()
				refused(t, err, "pre-commit hook refused the work")
				contains(t, err.Error(), "no TODO, please")
			}
			equal(t, r.user("git branch --list 'earshot/*'"), "")
			r.worker("echo done >b.txt")
			branch := r.deliver()
			equal(t, branch.Stat+branch.Notice, "1 file changed, 1 insertion(+)")
		})
	}
}

func TestHooksShapeTheCommitAndStayInTheSandbox(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "ran")
	r := newRig(t, newRepo(t, hook(".git/hooks/pre-commit", "touch "+outside+" 2>/dev/null; echo formatted >b.txt; git add b.txt")+
		hook(".git/hooks/commit-msg", `grep -q '^fix: ' "$1" || { echo "begin with fix:"; exit 1; }; echo 'Checked: yes' >>"$1"`)), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo raw >b.txt")
	_, err := r.tryDeliver()
	refused(t, err, "begin with fix:")
	branch, err := r.Deliver(t.Context(), link.DeliverRequest{Fence: fence, Message: "fix: b", Finished: true})
	check(t, err)
	equal(t, r.user("git log --format=%B main.."+branch.Name+"; git show "+branch.Name+":b.txt"),
		"fix: b\n\nEarshot-Worker: "+workerID+"\nChecked: yes\n\nformatted")
	equal(t, present(outside), false)

	r.worker("git commit -q --allow-empty --no-verify -m careless")
	_, err = r.tryDeliver()
	refused(t, err, "Reword that commit")
}

func TestAHookThatDidNotCheckTheWorkIsNamed(t *testing.T) {
	for _, c := range []struct{ hook, worker, want string }{
		{"exec no-such-linter", "", "cannot run in the sandbox ("},
		{"echo '`pre-commit` not found.'; exit 1", "", "cannot run in the sandbox ("},
		{"exit 1", "rm .git/hooks/pre-commit", "missing from the clone"},
		{"echo no database; exit 1", "", "the Worker has skipped it"},
	} {
		r := newRig(t, newRepo(t, hook(".git/hooks/pre-commit", c.hook)), "")
		r.prepare(link.PrepareRequest{})
		r.worker("echo fix >b.txt; " + c.worker)
		request := link.DeliverRequest{Fence: fence, Finished: true, SkipHooks: true}
		if strings.Contains(c.want, "skipped") {
			_, err := r.Deliver(t.Context(), request)
			refused(t, err, "no database") // it must fail before it can be skipped
			unfinished, err := r.Deliver(t.Context(), link.DeliverRequest{Fence: fence})
			check(t, err)
			contains(t, unfinished.Notice, "hooks have not checked it")
		}
		branch, err := r.Deliver(t.Context(), request)
		check(t, err)
		contains(t, branch.Notice, "The pre-commit hook did not check the work: ")
		contains(t, branch.Notice, c.want)
		equal(t, r.deliver().Notice, branch.Notice)
	}
}

func TestAHookChecksMergesAndAmendedCommitsOnTheWorkersBranch(t *testing.T) {
	const diverged = "git switch -qc topic; echo topic >a.txt; git commit -qam topic; git switch -q main; echo main >a.txt; git commit -qam main\n"
	for _, script := range []string{"! git merge -q main; git add a.txt", "echo '<<<<<<<' >a.txt; git commit -qan --amend --no-edit"} {
		r := newRig(t, newRepo(t, diverged+hook(".git/hooks/pre-commit", `if grep -q '<<<' a.txt; then git symbolic-ref HEAD; exit 1; fi`)), "")
		r.prepare(link.PrepareRequest{From: link.From{Branch: "topic"}})
		r.worker(script)
		_, err := r.tryDeliver()
		refused(t, err, "refs/heads/"+ownBranch)
		equal(t, r.worker("git status --porcelain"), "")
	}
}
