package bench

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// restTime is how long Earshot is left alone before and while it is measured.
const restTime = 20 * time.Second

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
	w.Up()
	pid := w.Process.Cmd.Process.Pid
	idle := atRest(b, pid)

	for n := range workers {
		if w.Send("chat", "work"); n%100 == 99 {
			w.AwaitWorker(n, record.WorkerWaiting)
		}
	}
	rig.Eventually(b, "every Worker to wait", func() bool { return p.account(workerModel).calls == 2*workers })
	waiting := atRest(b, pid)

	b.ReportMetric(idle.anonymous, "idle-anon-MiB")
	b.ReportMetric(idle.resident, "idle-resident-MiB")
	b.ReportMetric(waiting.anonymous-idle.anonymous, "more-anon-MiB-waiting")
	b.ReportMetric(idle.cpu, "idle-%cpu")
	b.ReportMetric(waiting.cpu, "waiting-%cpu")
}

func processFile(b *testing.B, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

// mebibytes reads one of the sizes in a process's status.
func mebibytes(b *testing.B, pid int, field string) float64 {
	size := regexp.MustCompile(field + `:\s+(\d+) kB`).FindStringSubmatch(processFile(b, pid, "status"))
	kilobytes, _ := strconv.Atoi(size[1])
	return float64(kilobytes) / 1024
}

// A load is memory in MiB, and a percentage of one processor.
type load struct{ anonymous, resident, cpu float64 }

func atRest(b *testing.B, pid int) load {
	// User and system time, in hundredths of a second.
	ticks := func() int {
		fields := strings.Fields(processFile(b, pid, "stat"))
		user, _ := strconv.Atoi(fields[13])
		system, _ := strconv.Atoi(fields[14])
		return user + system
	}
	time.Sleep(restTime)
	before := ticks()
	time.Sleep(restTime)
	return load{mebibytes(b, pid, "RssAnon"), mebibytes(b, pid, "VmRSS"), float64(ticks()-before) / restTime.Seconds()}
}
