package runner_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"earshot/internal/link"
	"earshot/internal/testenv"
)

// interrupt cancels a call while git holds the lock of a ref. A wrapper stretches
// the instant in which git has made the lock and would not yet clean it up.
func (r *rig) interrupt(ref string, call func(context.Context)) {
	dir, path := r.t.TempDir(), os.Getenv("PATH")
	lock, locked := filepath.Join(r.dir, ".git", ref+".lock"), filepath.Join(dir, "locked")
	script := fmt.Sprintf(`#!/bin/sh
case "$*" in *"update-ref "*"%[1]s "*)
	if [ "$PWD" -ef '%[2]s' ]; then
		mkdir -p "$(dirname '%[3]s')"; touch '%[3]s'; echo >'%[4]s'; sleep 0.2; rm '%[3]s'
	fi
esac
exec '%[5]s' "$@"
`, ref, r.dir, lock, locked, testenv.Program(r.t, "git"))
	check(r.t, os.WriteFile(filepath.Join(dir, "git"), []byte(script), 0o700))
	sh(r.t, dir, "mkfifo locked")
	r.t.Setenv("PATH", dir+":"+path)
	defer r.t.Setenv("PATH", path)

	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	go func() {
		_, _ = os.ReadFile(locked)
		cancel()
	}()
	call(ctx)
	equal(r.t, ctx.Err(), context.Canceled)
}

func TestACallThatIsCutOffLeavesNoLockInTheUsersRepository(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo four >>a.txt")
	r.interrupt("refs/heads/earshot/"+workerID, func(ctx context.Context) {
		_, _ = r.Deliver(ctx, link.DeliverRequest{Fence: fence})
	})
	equal(t, r.user("find .git -name '*.lock'"), "")
	contains(t, r.user("git show earshot/"+workerID+":a.txt"), "four")
}

func TestTheLocksOfAKilledGitStopNothing(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo fix >b.txt; touch .git/index.lock .git/refs/heads/main.lock")
	later := r.user(commit("later") + "git rev-parse HEAD")
	r.user("mkdir .git/refs/heads/earshot; touch -t 200001010000 .git/refs/heads/" + ownBranch + ".lock")
	sh(t, r.data, "for store in runner/history/* runner/workers/*/git; do mkdir -p $store/refs/keep; touch $store/refs/keep/"+later+".lock; done")
	contains(t, r.sync(link.From{}), "Branches have moved: main")
	equal(t, r.deliver().Name, ownBranch)
}

// pauseCheckout has the next checkout wait, once it has begun, until resume is called.
func (r *rig) pauseCheckout() (begun, resume func()) {
	dir := r.t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *'reset --quiet --hard'*) echo >>'%s/count'; echo >'%[1]s/begun'; cat '%[1]s/resume';; esac\nexec '%s' \"$@\"\n",
		dir, testenv.Program(r.t, "git"))
	check(r.t, os.WriteFile(filepath.Join(dir, "git"), []byte(script), 0o700))
	sh(r.t, dir, "mkfifo begun resume")
	r.t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	r.t.Cleanup(func() { equal(r.t, sh(r.t, dir, "wc -l <count"), "1") })
	return func() { sh(r.t, dir, "cat begun") }, func() { sh(r.t, dir, ": >resume") }
}

func TestACloneGoesOnWhenItsCallerIsCutOff(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	begun, resume := r.pauseCheckout()
	ctx, cancel := context.WithCancel(t.Context())
	cut := make(chan error)
	go func() {
		_, err := r.Prepare(ctx, link.PrepareRequest{Fence: fence})
		cut <- err
	}()
	begun()
	cancel()
	equal(t, <-cut, context.Canceled)
	resume()
	r.prepare(link.PrepareRequest{})
	equal(t, r.worker("git status --porcelain; ls"), "a.txt")
}
