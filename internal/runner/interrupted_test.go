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
case "$*" in *"update-ref %[1]s"* | *":%[1]s")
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
	r.interrupt("refs/earshot/base/"+workerID, func(ctx context.Context) {
		_, _ = r.Prepare(ctx, link.PrepareRequest{Fence: fence})
	})
	r.prepare(link.PrepareRequest{})
	r.worker("echo four >>a.txt")
	r.interrupt("refs/heads/earshot/"+workerID, func(ctx context.Context) {
		_, _ = r.Deliver(ctx, link.DeliverRequest{Fence: fence})
	})
	equal(t, r.user("find .git -name '*.lock'"), "")
	contains(t, r.user("git show earshot/"+workerID+":a.txt"), "four")
}
