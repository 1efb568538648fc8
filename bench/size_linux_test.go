package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// settle is how long Earshot is left alone before and while it is measured.
const settle = 20 * time.Second

// Each Worker has its own clone, and waits for a job that is running or queued.
func BenchmarkSize(b *testing.B) {
	workers := sized(1000, 50)
	p := newProvider(b, nil, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		switch {
		case req.Model == routerModel:
			return rig.StartAll(ctx, req)
		case len(req.Messages) == 1:
			return rig.Call("start_job", rig.Args{"command": "sleep 1700", "idempotency_key": "long"})
		}
		return rig.Wait
	})
	w := p.world(b, rig.Options{})
	uncache(b, rig.Binary(b))
	w.Up()
	pid := w.Process.Cmd.Process.Pid
	started := resident(b, pid)
	idle, idleCPU := atRest(b, pid)

	for n := range workers {
		if w.Send("chat", "work"); n%100 == 99 {
			w.AwaitWorker(n, record.WorkerWaiting)
		}
	}
	rig.Eventually(b, "every Worker to wait", func() bool { return p.account(workerModel).calls == 2*workers })
	waiting, waitingCPU := atRest(b, pid)

	b.ReportMetric(started, "just-started-MiB")
	b.ReportMetric(idle, "idle-MiB")
	b.ReportMetric(waiting-idle, "more-MiB-waiting")
	b.ReportMetric(idleCPU, "idle-%cpu")
	b.ReportMetric(waitingCPU, "waiting-%cpu")
}

// uncache has a binary read from the disk, as an installed one is. Linux keeps
// what the linker has just written in large blocks, and counts each one whole.
func uncache(b *testing.B, path string) {
	file, err := os.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	if err := errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)); err != nil {
		b.Fatal(err)
	}
}

var (
	residentSize  = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)
	residentParts = regexp.MustCompile(`Rss(Anon|File):.*`)
)

func processFile(b *testing.B, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

func resident(b *testing.B, pid int) (mebibytes float64) {
	kilobytes, _ := strconv.Atoi(residentSize.FindStringSubmatch(processFile(b, pid, "status"))[1])
	return float64(kilobytes) / 1024
}

// atRest returns a process's resident memory, and its share of one processor.
func atRest(b *testing.B, pid int) (mebibytes, percent float64) {
	// User and system time, in hundredths of a second.
	ticks := func() int {
		fields := strings.Fields(processFile(b, pid, "stat"))
		user, _ := strconv.Atoi(fields[13])
		system, _ := strconv.Atoi(fields[14])
		return user + system
	}
	time.Sleep(settle)
	before := ticks()
	time.Sleep(settle)
	b.Log(residentParts.FindAllString(processFile(b, pid, "status"), -1))
	return resident(b, pid), float64(ticks()-before) / settle.Seconds()
}
