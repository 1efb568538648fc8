package git

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// importHistory makes 30,000 files of source-like text, and a history of about 305 MB.
func importHistory(b *testing.B, w *rig.World) {
	files, ballast := 30_000, 270
	if testing.Short() {
		files, ballast = 3000, 10
	}
	cmd := exec.Command("git", "fast-import", "--quiet", "--force")
	cmd.Dir, cmd.Env = w.Workspace, w.Env
	input, writer := io.Pipe()
	cmd.Stdin = input
	go func() {
		out, noise := bufio.NewWriter(writer), rand.NewChaCha8([32]byte{})
		random := rand.New(noise)
		commit := func(n int) {
			fmt.Fprintf(out, "commit refs/heads/main\ncommitter T <t@example.com> %d +0000\ndata 1\nc\n", 1e9+n)
		}
		file := func(name string, data []byte) {
			fmt.Fprintf(out, "M 644 inline %s\ndata %d\n%s\n", name, len(data), data)
		}
		source := func(i int) {
			var text []byte
			for range 30 + random.IntN(100) {
				text = fmt.Appendf(text, "\tvalue%d := compute(%d, other%d)\n", random.IntN(999), random.IntN(99999), random.IntN(999))
			}
			file(fmt.Sprintf("part%d/unit%d/file%d.go", i/1000, i/20, i), text)
		}
		commit(0)
		for i := range files {
			source(i)
		}
		for n := range ballast {
			commit(n + 1)
			data := make([]byte, 1e6)
			_, _ = noise.Read(data)
			file("asset.bin", data)
			for range 10 {
				source(random.IntN(files))
			}
		}
		writer.CloseWithError(out.Flush())
	}()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	w.Git("reset", "-q", "--hard")
}

// cpuOf is the time of a process and of all that it has waited for.
func cpuOf(b *testing.B, pid int) (seconds float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		b.Skip("this needs /proc")
	}
	for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')'):]))[12:16] {
		ticks, _ := strconv.ParseFloat(field, 64)
		seconds += ticks / 100
	}
	return seconds
}

func megabytesIn(b *testing.B, dir string) float64 {
	output, err := exec.Command("du", "-sk", dir).Output()
	var kB float64
	if _, unread := fmt.Sscan(string(output), &kB); err != nil || unread != nil {
		b.Fatal(err, unread)
	}
	return kB * 1024 / 1e6
}

// BenchmarkAWorkerAgainstAWorktree measures a whole Worker: its clone, an edit, and the
// delivery with its report. Workers and worktrees take turns. The time of one checkout
// varies by half, so each figure is a ratio of sums.
func BenchmarkAWorkerAgainstAWorktree(b *testing.B) {
	var atStart atomic.Value
	var pid int
	w := rig.New(b, rig.Options{Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.Text(), "Created fix.txt") {
			return rig.Report("Done.")
		}
		atStart.Store(cpuOf(b, pid))
		return rig.Call("write_file", rig.Args{"path": "fix.txt", "content": "fix\n"})
	})})
	importHistory(b, w)
	rig.WriteFiles(b, w.Workspace, map[string]string{"notes.txt": "untracked\n"})
	w.Up()
	pid = w.Process.Cmd.Process.Pid
	runner := filepath.Join(w.Data, "runner")
	var ourCPU, ourStart, ourDisk, treeCPU, treeDisk float64
	for round := range 21 {
		cpu, disk := cpuOf(b, pid), megabytesIn(b, runner)
		_, thread := w.Send(fmt.Sprint("task ", round), "fix it")
		w.AwaitTrigger(thread, record.KindReport, "Branch `")
		start := atStart.Load().(float64) - cpu
		cpu, disk = cpuOf(b, pid)-cpu, megabytesIn(b, runner)-disk

		tree := filepath.Join(w.Home, fmt.Sprint("tree", round))
		add := exec.Command("git", "worktree", "add", "--quiet", "--detach", tree)
		if add.Dir, add.Env = w.Workspace, w.Env; add.Run() != nil {
			b.Fatal("git worktree add failed")
		}
		theirCPU := (add.ProcessState.UserTime() + add.ProcessState.SystemTime()).Seconds()
		theirDisk := megabytesIn(b, tree) + megabytesIn(b, filepath.Join(w.Workspace, ".git", "worktrees", filepath.Base(tree)))
		b.Logf("Worker %d: %.2f s, of which %.2f s to start, and %.0f MB; worktree: %.2f s and %.0f MB", round+1, cpu, start, disk, theirCPU, theirDisk)
		if round > 0 {
			ourCPU, ourStart, ourDisk, treeCPU, treeDisk = ourCPU+cpu, ourStart+start, ourDisk+disk, treeCPU+theirCPU, treeDisk+theirDisk
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(megabytesIn(b, filepath.Join(w.Workspace, ".git", "objects")), "history-MB")
	b.ReportMetric(ourStart/treeCPU, "start-ratio")
	b.ReportMetric(ourCPU/treeCPU, "cpu-ratio")
	b.ReportMetric(ourDisk/treeDisk, "disk-ratio")
}
