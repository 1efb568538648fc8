package git

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// killAll ends Earshot and, if asked, each git that it has started, in the sandbox too.
func killAll(t *testing.T, w *rig.World, withGit bool) {
	earshot := w.Process.Cmd.Process.Pid
	_ = syscall.Kill(earshot, syscall.SIGSTOP) // so that it starts no more
	table, err := exec.Command("ps", "-A", "-o", "pid=,ppid=,comm=").Output()
	if err != nil {
		t.Fatal(err)
	}
	parents, gits := map[int]int{}, []int{}
	for line := range strings.Lines(string(table)) {
		var pid, parent int
		var name string
		_, _ = fmt.Sscan(line, &pid, &parent, &name)
		if parents[pid] = parent; withGit && strings.HasPrefix(filepath.Base(name), "git") {
			gits = append(gits, pid)
		}
	}
	for _, pid := range gits {
		for above := pid; above > 1; above = parents[above] {
			if above == earshot {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
	w.Process.Kill()
}

// filesOf reads a folder, but for its repository.
func filesOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// work can be run again with the same result, and runs no git.
const work = `for f in d*/*; do IFS= read -r first <$f; printf '%s\n2\n3\n4\n%s\n' "$first" ROUND >$f; done; rm -f doomed.txt; echo ROUND >new.txt`

// worker goes by the conversation alone, so it survives any restart.
func worker(_ context.Context, req modeltest.Request) modeltest.Reply {
	text, last := req.Text(), req.LastText()
	round := "round" + regexp.MustCompile(`(?s).*please round(\d+)`).FindStringSubmatch(text)[1]
	switch {
	case strings.Contains(last, "goes on in the background"):
		return rig.Wait
	case strings.Contains(last, "please "+round):
		return rig.Call("shell", rig.Args{"command": strings.ReplaceAll(work, "ROUND", round)})
	}
	return rig.Report("Finished " + round + ".")
}

// EARSHOT_KILL_ROUNDS and EARSHOT_KILL_SEED make this longer, or different.
func TestKillsLoseNoByteOfTheUsers(t *testing.T) {
	rig.NeedsOneProcess(t)
	rounds, _ := strconv.Atoi(cmp.Or(os.Getenv("EARSHOT_KILL_ROUNDS"), "1"))
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("EARSHOT_KILL_SEED"), "1"), 10, 64)
	for round := range rounds {
		t.Run(fmt.Sprint(round), func(t *testing.T) { killThroughATask(t, rand.New(rand.NewPCG(seed, uint64(round)))) })
	}
}

func killThroughATask(t *testing.T, random *rand.Rand) {
	files := map[string]string{"doomed.txt": "doomed\n"}
	for i := range 1500 {
		files[fmt.Sprintf("d%d/f%d", i%30, i)] = fmt.Sprintf("file %d\n2\n3\n4\n5\n", i)
	}
	w := rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, worker), Files: files})
	rig.WriteFiles(t, w.Workspace, map[string]string{"d0/f0": "uncommitted\n2\n3\n4\n5\n", "notes.txt": "untracked\n"})
	w.Up()
	kill := func() {
		killAll(t, w, random.IntN(3) > 0)
		w.Up()
	}
	// ask has the Worker do a round of work, and kills Earshot on the way.
	ask := func(round string) string {
		before, status := filesOf(t, w.Workspace), w.Git("status", "--porcelain")
		_, thread := w.Send("work", "please "+round)
		for range 4 {
			time.Sleep(time.Duration(random.IntN(900)) * time.Millisecond)
			kill()
		}
		report := w.AwaitTrigger(thread, record.KindReport, "Finished "+round)
		if !maps.Equal(filesOf(t, w.Workspace), before) || w.Git("status", "--porcelain") != status || !strings.Contains(report.Text, "Branch `") {
			t.Fatalf("the user's files have changed in %s, whose report is %q", round, report.Text)
		}
		return report.Author
	}
	id := ask("round1")

	other := filepath.Join(w.Home, "other")
	w.Git("worktree", "add", "-q", other, "earshot/"+id)
	rig.WriteFiles(t, other, map[string]string{"person.txt": "by a person\n"})
	w.Git("-C", other, "add", ".")
	w.Git("-C", other, "commit", "-qm", "By a person")
	w.Git("worktree", "remove", other)
	w.Git("commit", "-q", "--allow-empty", "-m", "Main moves on")
	ask("round2")

	rig.WriteFiles(t, w.Workspace, map[string]string{"d1/f1": "edited since\n2\n3\n4\n5\n"})
	before := filesOf(t, w.Workspace)
	after := map[string]string{"new.txt": "round2\n", "person.txt": "by a person\n", "notes.txt": "untracked\n"}
	for name, text := range before {
		if strings.Contains(name, "/") {
			after[name] = strings.TrimSuffix(text, "5\n") + "round2\n"
		}
	}
	for try, done := 0, false; !done; try++ {
		apply := rig.Spawn(t, w.Command("apply", id))
		// A kill comes at any time, or just as some file has changed.
		watched, deadline := fmt.Sprintf("d%d/f%[1]d", random.IntN(30)), time.Now().Add(time.Duration(random.IntN(900))*time.Millisecond)
		for !apply.Exited() && (try >= 4 || w.ReadFile(watched) == before[watched] && (try%2 == 1 || time.Now().Before(deadline))) {
			time.Sleep(time.Millisecond)
		}
		kill()
		now := filesOf(t, w.Workspace)
		if done = maps.Equal(now, after); !done && (try >= 4 || !maps.Equal(now, before)) {
			t.Fatalf("after try %d of apply, the files are neither all old nor all new: %s", try, apply.Output())
		}
	}
	w.Git("fsck", "--no-dangling")
}
