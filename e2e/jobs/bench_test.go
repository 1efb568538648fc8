package jobs

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// chatProbe starts an Earshot with this many idle jobs. The function that it
// returns times one chat message from its POST to the model's request.
func chatProbe(b *testing.B, idle int) func() time.Duration {
	reached := make(chan time.Time, 1)
	reply := rig.Router(func(modeltest.Request, rig.News) rig.Args { return rig.Args{"action": "ignore"} })
	w := rig.Start(b, rig.Options{Config: "[runner]\nmax_jobs = 50", Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		reached <- time.Now()
		return reply(ctx, req)
	}})
	var ids []string
	for range idle {
		ids = append(ids, w.StartJob("echo up; exec sleep 1500"))
	}
	for _, id := range ids {
		w.AwaitOutput(id, "up")
	}
	return func() time.Duration {
		sent := time.Now()
		w.Send("chat", "Are you there?")
		latency := (<-reached).Sub(sent)
		rig.Eventually(b, "the Router to finish", func() bool { return rig.Get[struct{ Waiting int }](w.API, "/status").Waiting == 0 })
		time.Sleep(10 * time.Millisecond)
		return latency
	}
}

// BenchmarkChatBesideFiftyJobs takes turns between two Earshots, so that both
// meet the same noise and have conversations of the same length.
func BenchmarkChatBesideFiftyJobs(b *testing.B) {
	probes := []func() time.Duration{chatProbe(b, 0), chatProbe(b, 50)}
	var latencies [2][]time.Duration
	for round := 0; b.Loop(); round++ {
		for _, i := range []int{round % 2, 1 - round%2} {
			latencies[i] = append(latencies[i], probes[i]())
		}
	}
	var medians [2]float64
	for i, all := range latencies {
		slices.Sort(all)
		medians[i] = all[len(all)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[0], "ms-with-none")
	b.ReportMetric(medians[1], "ms-with-50")
	b.ReportMetric(medians[1]/medians[0], "ratio")
}

// peakMiB runs a job that prints this many bytes in a fresh Earshot, and returns
// the peak resident memory of that process and of the job's supervisor.
func peakMiB(b *testing.B, size int) (earshot, supervisor float64) {
	peak := func(dir string) float64 {
		kB, err := strconv.ParseFloat(strings.TrimSuffix(procField(dir, "VmHWM"), " kB"), 64)
		if err != nil {
			b.Fatal(err)
		}
		return kB / 1024
	}
	w := rig.Start(b, rig.Options{})
	mark := newMark()
	id := w.StartJob(fmt.Sprintf("yes 'ok  example.com/shop/cart 0.012s' | head -c %d; : > printed; %s # %s", size, until("go"), mark))
	for !exists(w.Workspace+"/printed") && !status(w, id).Status.Ended() {
		time.Sleep(200 * time.Millisecond)
	}
	supervisor = peak(supervisorOf(b, w, mark))
	rig.WriteFiles(b, w.Workspace, map[string]string{"go": ""})
	if job := w.AwaitJob(id); job.Status != record.JobDone {
		b.Fatalf("the job ended as %+v", job)
	}
	return peak(fmt.Sprint("/proc/", w.Process.Cmd.Process.Pid)), supervisor
}

// BenchmarkMemoryWithAGigabyteOfOutput compares 1 GB with 20 MB, which is also past the cap.
func BenchmarkMemoryWithAGigabyteOfOutput(b *testing.B) {
	for b.Loop() {
		small, smallSupervisor := peakMiB(b, 20e6)
		large, largeSupervisor := peakMiB(b, 1e9)
		b.ReportMetric(large, "earshot-MiB")
		b.ReportMetric(large/small, "earshot-ratio")
		b.ReportMetric(largeSupervisor, "supervisor-MiB")
		b.ReportMetric(largeSupervisor/smallSupervisor, "supervisor-ratio")
	}
}
