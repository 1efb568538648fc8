package swap

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"earshot/internal/disk"
)

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	if os.Getenv("SWAP_TEST_JOB") == "" {
		os.Exit(m.Run())
	}
	var j job
	err := disk.Load(os.Getenv("SWAP_TEST_JOB"), &j)
	if j.MaxFileSize > 0 {
		err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: j.MaxFileSize, Max: j.MaxFileSize})
	}
	if err == nil && j.Changes != nil {
		err = j.do()
	} else if err == nil {
		_, _, err = Recover(j.Journal)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// child runs Do, or Recover if j has no changes.
func (j job) child(t *testing.T) *exec.Cmd {
	at := filepath.Join(t.TempDir(), "job")
	must(t, disk.Save(at, j))
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self)
	cmd.Env = []string{"SWAP_TEST_JOB=" + at, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// kill runs the child until n of the paths have changed. It reports whether the kill hit.
func kill(t *testing.T, j job, paths []string, n int) bool {
	stamp := func(at string) (s string) {
		var info unix.Stat_t
		if unix.Lstat(at, &info) == nil { // go test would log every call of os.Lstat.
			s = fmt.Sprint(info.Mode, info.Mtim)
		}
		return s
	}
	waiting := map[string]string{}
	for _, at := range paths {
		waiting[at] = stamp(at)
	}
	cmd := j.child(t)
	cmd.Stderr = os.Stderr
	must(t, cmd.Start())
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for len(done) == 0 && len(paths)-len(waiting) < n {
		maps.DeleteFunc(waiting, func(at, was string) bool { return stamp(at) != was })
	}
	_ = cmd.Process.Kill()
	err := <-done
	if cmd.ProcessState.Exited() {
		must(t, err)
	}
	return err != nil
}

func TestKilledAnywhere(t *testing.T) {
	var midway, recoveries int
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			old, changes, after := mixed()
			for i := range 30 {
				name := fmt.Sprint("file", i)
				old[name], changes[name], after[name] = "644 a"+name, "644 b"+name, "644 b"+name
			}
			j := prepare(t, old, changes)
			before := scan(t, j.Folder, true)
			plan := filepath.Join(j.Journal, planFile)
			paths := []string{j.Journal, filepath.Join(j.Journal, originalsFile), plan}
			for _, c := range j.Changes {
				paths = append(paths, filepath.Join(j.Folder, c.Name))
			}
			killed := kill(t, j, paths, 1+random.IntN(len(paths)))
			_, err := os.Stat(plan)
			if committed := err != nil && !maps.Equal(scan(t, j.Folder, true), before); committed || !killed {
				j.recover(t)
				j.ends(t, after, false)
				return
			}
			midway++
			for range 3 {
				if kill(t, job{Journal: j.Journal}, paths, 1+random.IntN(len(paths)/3)) {
					recoveries++
				}
			}
			j.recover(t)
			j.ends(t, before, true)
		})
	}
	t.Logf("killed %d runs of Do before the commit, and %d of Recover", midway, recoveries)
}
