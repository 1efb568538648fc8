package runner_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"earshot/internal/link"
)

func TestAPlainFolderRunsNoJobOfAToken(t *testing.T) {
	r := newRig(t, t.TempDir(), "")
	refused(t, r.StartJob(t.Context(), link.JobSpec{ID: "job_a", Command: "touch made"}), "run `git init` there, or use the owner's token")
}

func TestASetupThatWasStoppedIsTakenOverByTheJobThatWaited(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "[workspace]\nsetup = 'if [ ! -e tried ]; then touch tried; sleep 600; fi; echo ready >state'")
	first := r.start(link.JobSpec{Command: "true"})
	for found := []string(nil); len(found) == 0; time.Sleep(10 * time.Millisecond) {
		found, _ = filepath.Glob(filepath.Join(r.data, "runner", "tokens", "*", "repo", "tried"))
	}
	second := r.start(link.JobSpec{Command: "cat state"})
	check(t, r.StopJob(t.Context(), first))
	r.await(first, ended)
	check(t, r.ReleaseJob(t.Context(), first))
	equal(t, r.output(second), "ready\n")
}

func TestATokensCloneIsRemovedOnceItIsUnused(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "[limits]\nkeep_clones = '1ns'")
	left := func() int {
		check(t, r.Tidy(t.Context()))
		entries, err := os.ReadDir(filepath.Join(r.data, "runner", "tokens"))
		check(t, err)
		return len(entries)
	}
	id := r.start(link.JobSpec{Command: "sleep 600"})
	equal(t, left(), 2)
	check(t, r.StopJob(t.Context(), id))
	r.await(id, ended)
	equal(t, left(), 0)
}
