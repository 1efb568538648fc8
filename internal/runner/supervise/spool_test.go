package supervise

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/testenv"
)

func TestMain(m *testing.M) {
	Reexec()
	os.Exit(m.Run())
}

const id = "job_one"

// A rig is a spool and a folder for its jobs to run in.
type rig struct {
	*Spool
	t    testing.TB
	work string
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, work: t.TempDir()}
	r.open(t.TempDir())
	return r
}

func (r *rig) open(dir string) {
	spool, err := Open(dir)
	check(r.t, err)
	r.Spool = spool
	r.t.Cleanup(spool.Close)
}

func (r *rig) spec(script string, spec Spec) Spec {
	spec.Argv, spec.Env, spec.Dir = []string{"/bin/sh", "-c", script}, []string{"PATH=" + os.Getenv("PATH")}, r.work
	return spec
}

func (r *rig) start(script string, spec Spec) {
	r.t.Helper()
	check(r.t, r.Start(id, r.spec(script, spec)))
}

func (r *rig) wait() link.JobState {
	r.t.Helper()
	state, err := r.Wait(r.t.Context(), id)
	check(r.t, err)
	return state
}

func (r *rig) awaitProgress(line string) {
	r.t.Helper()
	for {
		state, changed, err := r.State()
		check(r.t, err)
		if state.Jobs[0].Progress == line {
			return
		} else if state.Jobs[0].Status.Ended() {
			r.t.Fatalf("the job ended before it printed %q: %+v", line, state.Jobs[0])
		}
		<-changed
	}
}

func (r *rig) output() string {
	var all []byte
	for {
		part, err := r.Read(id, int64(len(all)))
		check(r.t, err)
		if len(part) == 0 {
			return string(all)
		}
		all = append(all, part...)
	}
}

// pids reads the numbers that a job wrote to a file.
func (r *rig) pids(name string) []int {
	text, err := os.ReadFile(filepath.Join(r.work, name))
	check(r.t, err)
	var pids []int
	for field := range strings.FieldsSeq(string(text)) {
		pid, err := strconv.Atoi(field)
		check(r.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func alive(pid int) bool {
	return slices.ContainsFunc(processTable(), func(p process) bool { return p.pid == pid })
}

func (r *rig) wantGone(count int) {
	r.t.Helper()
	pids := r.pids("pids")
	equal(r.t, len(pids), count)
	for _, pid := range pids {
		if alive(pid) {
			r.t.Errorf("process %d is left", pid)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func wantEnd(t *testing.T, state link.JobState, reason record.JobReason, exitCode int, summary string) {
	t.Helper()
	if state.Reason != reason || state.ExitCode != exitCode || !strings.Contains(state.Summary, summary) ||
		(state.Status == record.JobDone) != (reason == "") || state.Ended.IsZero() || state.Summary == "" {
		t.Errorf("got %+v, want reason %q, exit code %d and %q in the summary", state, reason, exitCode, summary)
	}
}

func TestEnds(t *testing.T) {
	for _, c := range []struct {
		script   string
		reason   record.JobReason
		exitCode int
		summary  string
	}{
		{"true", "", 0, ""},
		{"cat", "", 0, ""},
		{"exit 4", record.ReasonExit, 4, ""},
		{"echo 'error: no such table' >&2; exit 3", record.ReasonExit, 3, "no such table"},
		{"kill -KILL 0", record.ReasonExit, -1, "signal 9"},
	} {
		r := newRig(t)
		r.start(c.script, Spec{})
		wantEnd(t, r.wait(), c.reason, c.exitCode, c.summary)
	}
}

func TestMissingProgramFailsTheJob(t *testing.T) {
	r := newRig(t)
	check(t, r.Start(id, Spec{Argv: []string{filepath.Join(r.work, "nothing")}, Dir: r.work}))
	wantEnd(t, r.wait(), record.ReasonExit, -1, "could not start")
}

func TestAnIDRunsOnceEvenAfterRelease(t *testing.T) {
	r := newRig(t)
	var starts sync.WaitGroup
	for range 50 {
		starts.Go(func() { equal(t, r.Start(id, r.spec("echo $$ >>pids", Spec{})), nil) })
	}
	starts.Wait()
	r.wait()
	check(t, r.Release(id))
	check(t, r.Release(id))
	r.Close()
	r.open(r.dir)
	check(t, r.Stop(id))
	if r.Start(id, r.spec("echo $$ >>pids", Spec{})) == nil {
		t.Error("a released job was accepted again")
	}
	r.wantGone(1)
}

func TestStopBeforeStartKeepsTheJobFromRunning(t *testing.T) {
	r := newRig(t)
	check(t, r.Stop(id))
	r.Close()
	r.open(r.dir)
	r.start("echo ran", Spec{})
	wantEnd(t, r.wait(), record.ReasonCancelled, -1, "before it started")
	equal(t, r.output(), "")
}

func TestKillBetweenAcceptAndSpawnLeavesAnInterruptedJob(t *testing.T) {
	for steps := range 3 {
		r := newRig(t)
		check(t, r.claim(id))
		if steps > 0 {
			check(t, writeJobFiles(r.jobDir(id), newOrder(Spec{}).header))
		}
		if steps > 1 {
			check(t, syscall.Mkfifo(filepath.Join(r.jobDir(id), eventsFIFO), 0o600))
		}
		r.open(r.dir)
		r.start("echo ran", Spec{})
		wantEnd(t, r.wait(), record.ReasonInterrupted, -1, "interrupted")
		equal(t, r.output(), "")
	}
}

// detach starts four processes, three of which try to get away, and writes
// their numbers to a file.
const detach = `: >pids
	sh -c 'echo $$ >>pids; exec sleep 600' &
	setsid sh -c 'echo $$ >>pids; exec sleep 600' &
	(setsid sh -c 'echo $$ >>pids; exec sleep 600' >/dev/null 2>&1 &)
	env -i PATH="$PATH" sh -c 'echo $$ >>pids; exec sleep 600' &
	until [ $(wc -l <pids) = 4 ]; do sleep 0.01; done
	echo $PPID >supervisor; echo ready
`

func newDetachingRig(t *testing.T) *rig {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux's setsid")
	}
	testenv.Program(t, "setsid")
	return newRig(t)
}

func TestStopEndsTheWholeTree(t *testing.T) {
	r := newDetachingRig(t)
	r.start(detach+"wait", Spec{Grace: time.Hour})
	r.awaitProgress("ready")
	if r.Release(id) == nil {
		t.Error("a running job was released")
	}
	check(t, r.Stop(id))
	state := r.wait()
	equal(t, state.Reason, record.ReasonCancelled)
	r.wantGone(4)
}

func TestStopKillsWhatIgnoresTERM(t *testing.T) {
	r := newDetachingRig(t)
	r.start("trap '' TERM\n"+detach+"wait", Spec{Grace: 50 * time.Millisecond})
	r.awaitProgress("ready")
	check(t, r.Stop(id))
	wantEnd(t, r.wait(), record.ReasonCancelled, -1, "cancelled")
	r.wantGone(4)
}

func TestStoppedJobMayCleanUp(t *testing.T) {
	r := newRig(t)
	r.start("trap 'echo tidied; exit 0' TERM; echo ready; while :; do sleep 0.05; done 2>/dev/null", Spec{Grace: time.Hour})
	r.awaitProgress("ready")
	check(t, r.Stop(id))
	wantEnd(t, r.wait(), record.ReasonCancelled, 0, "cancelled")
	equal(t, r.output(), "ready\ntidied\n")
}

func TestJobThatFinishedFirstIsDone(t *testing.T) {
	r := newRig(t)
	r.start("echo $$ >pids; echo $PPID >supervisor; echo ready; until [ -e go ]; do sleep 0.01; done", Spec{})
	r.awaitProgress("ready")
	// The supervisor wakes to find both the exit and the stop waiting.
	supervisor := r.pids("supervisor")[0]
	check(t, syscall.Kill(supervisor, syscall.SIGSTOP))
	check(t, os.WriteFile(filepath.Join(r.work, "go"), nil, 0o600))
	for alive(r.pids("pids")[0]) {
		time.Sleep(10 * time.Millisecond)
	}
	check(t, r.Stop(id))
	check(t, syscall.Kill(supervisor, syscall.SIGCONT))
	wantEnd(t, r.wait(), "", 0, "")
	check(t, r.Stop(id))
}

func TestBackgroundChildrenEndWithTheCommand(t *testing.T) {
	r := newDetachingRig(t)
	r.start(detach, Spec{})
	wantEnd(t, r.wait(), "", 0, "")
	r.wantGone(4)
}

func TestDeadSupervisorMeansInterruptedAndNoLeftovers(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		r := newDetachingRig(t)
		r.start(detach+"wait", Spec{})
		r.awaitProgress("ready")
		if restarted {
			r.Close()
		}
		check(t, syscall.Kill(r.pids("supervisor")[0], syscall.SIGKILL))
		if restarted {
			r.open(r.dir)
		}
		wantEnd(t, r.wait(), record.ReasonInterrupted, -1, "interrupted")
		equal(t, r.output(), "ready\n")
		r.wantGone(4)
	}
}

func TestDeadlineHoldsWhileNobodyWatches(t *testing.T) {
	r := newRig(t)
	r.start("sleep 600", Spec{Timeout: 100 * time.Millisecond})
	r.Close()
	for {
		if _, err := os.Stat(filepath.Join(r.jobDir(id), resultFile)); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	r.open(r.dir)
	equal(t, r.wait().Reason, record.ReasonTimedOut)
	equal(t, strings.HasPrefix(r.wait().Summary, "timed out after 100ms"), true)
}

func TestSecretsAreScrubbedBeforeTheyReachTheDisk(t *testing.T) {
	front, back := strings.Repeat("pear", 3), "-5521-"+strings.Repeat("kiwi", 2)
	r := newRig(t)
	r.Hide(redact.Knowledge{Secrets: []redact.Secret{{Name: "SHOP_KEY", Value: front + back}}})
	r.start(fmt.Sprintf("printf 'it is %s'; sleep 0.05; echo %s; exit 1", front, back), Spec{})
	r.wait()
	entries, err := os.ReadDir(r.jobDir(id))
	check(t, err)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			data, err := os.ReadFile(filepath.Join(r.jobDir(id), entry.Name()))
			check(t, err)
			equal(t, strings.Contains(string(data), front), false)
		}
	}
	equal(t, redact.HasMarker(r.output()), true)
	equal(t, r.Findings(id)[0].Name, "SHOP_KEY")
}

func TestBinaryOutputIsKept(t *testing.T) {
	r := newRig(t)
	r.start(`printf 'a\000\377\033[31mb'`, Spec{})
	state := r.wait()
	equal(t, r.output(), "a\x00\xff\x1b[31mb")
	equal(t, state.Output, 9)
	equal(t, state.Progress, record.Printable(record.Storable(state.Progress)))
}

func TestLongOutputKeepsHeadAndTail(t *testing.T) {
	r := newRig(t)
	r.start("seq 100000; echo 'error: at the very end'; exit 1", Spec{Head: 1000, Tail: 1000})
	state, output := r.wait(), r.output()
	wantEnd(t, state, record.ReasonExit, 1, "at the very end")
	equal(t, state.Output, int64(len(output)))
	if !strings.HasPrefix(output, "1\n2\n") || !strings.Contains(output, "were cut here") || len(output) > 2200 {
		t.Errorf("the output is %q", output)
	}
}

func TestFullDiskFailsTheJobWithThatCause(t *testing.T) {
	dir := t.TempDir()
	if exec.Command("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", dir).Run() != nil {
		t.Skip("skipped: a small file system cannot be mounted")
	}
	t.Cleanup(func() { check(t, exec.Command("umount", "-l", dir).Run()) })
	r := &rig{t: t, work: t.TempDir()}
	r.open(dir)
	r.start("yes", Spec{})
	r.wait()
	r.Close()
	r.open(dir)
	equal(t, strings.Contains(r.wait().Summary, "disk is full"), true)
	equal(t, r.wait().Output, int64(len(r.output())))
	if err := r.Start("job_two", r.spec("true", Spec{})); err == nil || !strings.Contains(err.Error(), "disk is full") || strings.Contains(err.Error(), "job_two") {
		t.Errorf("a start on the full disk gave %v", err)
	}
	check(t, r.Release(id))
	check(t, r.Start("job_two", r.spec("true", Spec{})))
	state, err := r.Wait(t.Context(), "job_two")
	check(t, err)
	wantEnd(t, state, "", 0, "")
}

func TestSpoolOfANewerVersionIsRefused(t *testing.T) {
	r := newRig(t)
	check(t, r.claim(id))
	check(t, writeJobFiles(r.jobDir(id), header{Version: formatVersion + 1}))
	if _, err := Open(r.dir); err == nil || !strings.Contains(err.Error(), "newer Earshot") {
		t.Errorf("got %v", err)
	}
}

func TestIDsCannotNameOtherFolders(t *testing.T) {
	r := newRig(t)
	for _, bad := range []string{"", "..", "a/../b", strings.Repeat("a", 300)} {
		if r.Start(bad, r.spec("true", Spec{})) == nil || r.Stop(bad) == nil || r.Release(bad) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestARunningJobIsToldOfNewSecretsByALaterRunner(t *testing.T) {
	key, signal := strings.Repeat("pear", 3)+"-5521", filepath.Join(t.TempDir(), "signal")
	r := newRig(t)
	r.start(fmt.Sprintf("until test -e %s; do sleep 0.02; done; echo %s", signal, key), Spec{})
	r.Close()
	r.open(r.dir)
	r.Hide(redact.Knowledge{Secrets: []redact.Secret{{Name: "SHOP_KEY", Value: key}}})
	told, err := os.ReadFile(filepath.Join(r.jobDir(id), secretsFile))
	check(t, err)
	equal(t, strings.Contains(string(told), key), false)
	check(t, os.WriteFile(signal, nil, 0o600))
	r.wait()
	equal(t, r.output(), "[redacted:SHOP_KEY]\n")
}
