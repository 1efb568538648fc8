package jobs

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/datadir"
	"earshot/internal/record"
)

func spooled(w *rig.World, id, file string) string {
	return filepath.Join(w.Data, "runner", "spool", "jobs", id, file)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func awaitEndOnDisk(t *testing.T, w *rig.World, id string) {
	t.Helper()
	rig.Eventually(t, "the result in the spool", func() bool { return exists(spooled(w, id, "result.json")) })
}

func TestJobsOutliveKill9(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	script := "echo ran >> %s; echo before; %s; echo after"
	through, meanwhile := w.StartJob(fmt.Sprintf(script, "a", until("later"))), w.StartJob(fmt.Sprintf(script, "b", until("now")))
	dependant := w.StartJob("true", "depends_on", []string{meanwhile})
	stopped := w.StartJob("echo before; sleep 600")
	for _, id := range []string{through, meanwhile, stopped} {
		w.AwaitOutput(id, "before")
	}
	stop(w, stopped)
	w.Process.Kill()
	open(t, w, "now")
	awaitEndOnDisk(t, w, meanwhile)
	w.Up()
	if job := status(w, through); job.Status != record.JobRunning {
		t.Errorf("after the restart the job is %+v", job)
	}
	open(t, w, "later")
	w.AwaitJob(through)
	w.AwaitJob(dependant)
	w.Restart()

	expectEnd(t, w, dependant, "")
	expectEnd(t, w, stopped, record.ReasonCancelled)
	for id, runs := range map[string]string{through: "a", meanwhile: "b"} {
		expectEnd(t, w, id, "")
		if w.Output(id) != "before\nafter\n" || w.ReadFile(runs) != "ran\n" {
			t.Errorf("it printed %q and wrote %q", w.Output(id), w.ReadFile(runs))
		}
		rig.Eventually(t, "the spool to be dropped", func() bool { return !exists(spooled(w, id, "")) })
	}
}

func TestAKillBetweenAcceptAndSpawnNeverRunsAJobTwice(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Config: "[runner]\nmax_jobs = 1"})
	// The cap holds this one between the two for certain.
	w.AwaitOutput(w.StartJob("echo up; "+until("go")), "up")
	accepted := w.StartJob("echo ran >> held")
	w.Restart()
	open(t, w, "go")
	expectEnd(t, w, accepted, "")
	if w.ReadFile("held") != "ran\n" {
		t.Errorf("the accepted job wrote %q", w.ReadFile("held"))
	}

	// These kills fall wherever they fall.
	for round := range 3 {
		runs := fmt.Sprint("runs", round)
		id := w.StartJob("echo ran >> " + runs)
		time.Sleep(time.Duration(round*round) * 3 * time.Millisecond)
		w.Restart()
		job := w.AwaitJob(id)
		ranOnce := job.Status == record.JobDone && w.ReadFile(runs) == "ran\n"
		if !ranOnce && (job.Reason != record.ReasonInterrupted || w.ReadFile(runs) != "") {
			t.Errorf("the job wrote %q and ended as %+v", w.ReadFile(runs), job)
		}
		expectEnd(t, w, id, job.Reason)
	}
}

func TestAJobOutlivesAnUpgrade(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{})
	installed := filepath.Join(t.TempDir(), "earshot")
	install := func(release string) {
		// A child process does the copying: an open file in this one would keep parallel tests' children from running it.
		script := `cp "$1" "$2.new" && echo "$3" >> "$2.new" && mv "$2.new" "$2"`
		if output, err := exec.Command("sh", "-c", script, "sh", rig.Binary(t), installed, release).CombinedOutput(); err != nil {
			t.Fatal(err, string(output))
		}
	}
	up := func() {
		_ = os.Remove(datadir.Dir(w.Data).Path(datadir.URL))
		cmd := w.Command("up", "--listen", "127.0.0.1:0", "--workspace", w.Workspace)
		cmd.Path, cmd.Args[0] = installed, installed
		w.Process = rig.Spawn(t, cmd)
		rig.Eventually(t, "Earshot to start", func() bool {
			w.URL, _ = datadir.Dir(w.Data).Read(datadir.URL)
			return w.URL != ""
		})
	}
	install("old")
	up()
	id := w.StartJob("echo before; "+until("go")+"; echo after", "timeout", "5m")
	w.AwaitOutput(id, "before")
	install("new")
	// The old process must still start jobs once its file has been replaced.
	expectEnd(t, w, w.StartJob("true"), "")
	w.Process.End(syscall.SIGTERM)
	up()
	open(t, w, "go")
	expectEnd(t, w, id, "")
	if output := w.Output(id); output != "before\nafter\n" {
		t.Errorf("it printed %q", output)
	}
}

// supervisorOf finds the supervisor above the marked processes of a job that
// this World's Earshot started.
func supervisorOf(tb testing.TB, w *rig.World, mark string) (dir string) {
	tb.Helper()
	if runtime.GOOS != "linux" {
		tb.Skip("processes are found through /proc")
	}
	earshot := strconv.Itoa(w.Process.Cmd.Process.Pid)
	for _, dir := range marked(mark) {
		for parent := procField(dir, "PPid"); parent != "" && parent != "0"; parent = procField(dir, "PPid") {
			if parent == earshot {
				return dir
			}
			dir = "/proc/" + parent
		}
	}
	tb.Fatal("the job has no supervisor")
	return ""
}

func TestAJobWhoseSupervisorDiedIsInterrupted(t *testing.T) {
	rig.NeedsOneProcess(t)
	t.Parallel()
	for name, reboot := range map[string]bool{"while Earshot runs": false, "with Earshot": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.Start(t, rig.Options{})
			mark := newMark()
			id := w.StartJob("echo ran >> runs; echo up; while :; do sleep 1; done # " + mark)
			w.AwaitOutput(id, "up")
			supervisor, _ := strconv.Atoi(filepath.Base(supervisorOf(t, w, mark)))
			if reboot {
				w.Process.Kill()
			}
			if err := syscall.Kill(supervisor, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			if reboot {
				w.Up()
			}
			expectEnd(t, w, id, record.ReasonInterrupted)
			rig.Eventually(t, "its processes to be gone", func() bool { return len(marked(mark)) == 0 })
			if w.ReadFile("runs") != "ran\n" || !strings.HasPrefix(w.Output(id), "up\n") {
				t.Errorf("it wrote %q and printed %q", w.ReadFile("runs"), w.Output(id))
			}
		})
	}
}

func TestADeadlinePassesWhileEarshotIsDown(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	mark := newMark()
	// On a slow machine the deadline can pass too early, and a longer one is tried.
	var id string
	for timeout := time.Second; ; timeout *= 3 {
		id = w.StartJob("echo up; while :; do sleep 1; done # "+mark, "timeout", timeout.String())
		rig.Eventually(t, "the job to start", func() bool { return status(w, id).Status != record.JobQueued })
		w.Process.Kill()
		if exists(spooled(w, id, "job.json")) && !exists(spooled(w, id, "result.json")) {
			break
		}
		w.Up()
	}
	awaitEndOnDisk(t, w, id)
	if left := marked(mark); len(left) > 0 {
		t.Errorf("the deadline left %v", left)
	}
	back := time.Now()
	w.Up()
	if job := expectEnd(t, w, id, record.ReasonTimedOut); job.Ended.After(back) {
		t.Errorf("its end is dated %s, after the restart at %s", job.Ended, back)
	}
}

func TestAKeyInAQueuedCommandIsNotStoredInTheClear(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	key := "sk_" + "live_" + rand.Text()
	first := w.StartJob("echo up; " + until("go"))
	second := w.StartJob("echo "+key+" | tee given; "+until("on"), "depends_on", []string{first})
	third := w.StartJob("echo "+key, "depends_on", []string{second})
	w.AwaitOutput(first, "up")
	w.Restart()
	open(t, w, "go")
	rig.Eventually(t, "the command to run as it was given", func() bool { return w.ReadFile("given") == key+"\n" })

	if w.OnPostgres() {
		t.Skip("skipped from here: only SQLite has a key to seal with")
	}
	// So it is after a restore to another machine.
	if err := os.Remove(w.Database + ".seal"); err != nil {
		t.Fatal(err)
	}
	open(t, w, "on")
	expectEnd(t, w, third, record.ReasonInterrupted)
	if holders, _ := exec.Command("grep", "-rlF", "-D", "skip", key, w.Data).Output(); len(holders) > 0 {
		t.Errorf("the key is in %s", holders)
	}
}
