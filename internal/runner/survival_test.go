package runner_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner"
	"earshot/internal/secret"
)

// actAsEarshot makes the test binary a runner that a test can kill. It starts
// each line of its input as a job, and prints the job's ID.
func actAsEarshot() {
	if len(os.Args) != 4 || os.Args[1] != "act-as-earshot" {
		return
	}
	r, err := runner.Open(plainOptions(os.Args[2], os.Args[3]))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("open")
	for lines, n := bufio.NewScanner(os.Stdin), 0; lines.Scan(); n++ {
		id := fmt.Sprint("job_", n)
		if err := r.StartJob(context.Background(), link.JobSpec{InPlace: true, ID: id, Command: lines.Text()}); err != nil {
			log.Fatal(err)
		}
		fmt.Println(id)
	}
	os.Exit(0)
}

// killedEarshot has another process start the commands, and kills it a while
// after it has started the first. It returns a runner on the same data.
func killedEarshot(t *testing.T, program string, started func(), after time.Duration, commands ...string) *rig {
	r := &rig{t: t, dir: t.TempDir(), data: t.TempDir()}
	cmd := exec.Command(program, "act-as-earshot", r.data, r.dir)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	lines := bufio.NewReader(out)
	_, err = lines.ReadString('\n')
	check(t, err)
	started()
	fmt.Fprintln(in, strings.Join(commands, "\n"))
	_, err = lines.ReadString('\n')
	check(t, err)
	time.Sleep(after)
	check(t, cmd.Process.Kill())
	refused(t, cmd.Wait(), "killed")
	r.open()
	return r
}

func TestJobSurvivesKillOfEarshot(t *testing.T) {
	const command = "echo before; until [ -e go ]; do sleep 0.02; done; echo after; echo ran >>runs"
	r := killedEarshot(t, os.Args[0], func() {}, 0, command)
	check(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: "job_0", Command: command}))
	equal(t, r.await("job_0", func(j link.JobState) bool { return j.Progress == "before" }).Status, record.JobRunning)
	r.user("touch go")
	equal(t, r.await("job_0", ended).Status, record.JobDone)
	output, err := r.ReadJob(t.Context(), link.ReadJobRequest{ID: "job_0"})
	check(t, err)
	equal(t, string(output), "before\nafter\n")
	equal(t, r.user("cat runs"), "ran")
}

func TestKillAtAnyPointOfAStartRunsNoJobTwice(t *testing.T) {
	for round := range 6 {
		var commands []string
		for n := range 4 {
			commands = append(commands, fmt.Sprintf("echo ran >>job_%d", n))
		}
		r := killedEarshot(t, os.Args[0], func() {}, time.Duration(round)*700*time.Microsecond, commands...)
		for n, command := range commands {
			id := fmt.Sprint("job_", n)
			check(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: id, Command: command}))
			want := "ran\n"
			if r.await(id, ended).Reason == record.ReasonInterrupted {
				want = ""
			}
			runs, _ := os.ReadFile(filepath.Join(r.dir, id))
			equal(t, string(runs), want)
		}
	}
}

func TestJobStartsAfterTheBinaryIsDeleted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can run a deleted program again")
	}
	program := filepath.Join(t.TempDir(), "earshot")
	check(t, exec.Command("cp", os.Args[0], program).Run())
	r := killedEarshot(t, program, func() { check(t, os.Remove(program)) }, 0, "true")
	equal(t, r.await("job_0", ended).Status, record.JobDone)
}

func TestSecondRunnerOnOneDataFolderIsRefused(t *testing.T) {
	r := newRig(t, t.TempDir(), "")
	_, err := runner.Open(plainOptions(r.data, r.dir))
	refused(t, err, "another Earshot")
}

func TestWatchVersionsNeverRepeatAndCloseWakesWatchers(t *testing.T) {
	r := newRig(t, t.TempDir(), "")
	before, err := r.Watch(t.Context(), "")
	check(t, err)
	first, woken := r.Runner, make(chan error)
	go func() {
		_, err := first.Watch(t.Context(), before.Version)
		woken <- err
	}()
	r.open()
	equal(t, <-woken, link.ErrAway)
	after, err := r.Watch(t.Context(), "")
	check(t, err)
	equal(t, after.Version == before.Version, false)
}

func plainOptions(data, workspace string) runner.Options {
	secrets := new(redact.Set)
	resolver := secret.NewResolver(data, secrets)
	return runner.Options{Config: &config.Config{}, DataDir: data, Workspace: workspace, Secrets: secrets, Resolver: resolver}
}
