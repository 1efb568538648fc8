package bench

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// Triggers arrive at random, at a mean rate, with the clock at ten times real speed.
func BenchmarkBatching(b *testing.B) {
	for _, perMinute := range []int{1, 10, 40, 400} {
		b.Run(fmt.Sprint(perMinute, "-a-minute"), func(b *testing.B) {
			count := max(100, 5*perMinute)
			d, p := newDay(2), newProvider(b, newClock(10), answering)
			w := p.world(b, rig.Options{})
			w.Up()
			at, backlog := p.clock.now(), make([]int, count)
			for i := range count {
				for at += time.Duration(d.ExpFloat64() * float64(time.Minute) / float64(perMinute)); p.clock.now() < at; {
					pass(w, p, at)
				}
				w.Send("chat", d.sentence(8, 50))
				backlog[i] = rig.Get[api.Status](w.API, "/status").Waiting
			}
			for !pass(w, p, 0) {
			}
			router := p.account(routerModel)
			b.ReportMetric(float64(count)/float64(router.calls), "triggers/call")
			b.ReportMetric(router.busy.Seconds()/float64(count), "model-s/decision")
			b.ReportMetric(mean(backlog[count/5:2*count/5]), "backlog-early")
			b.ReportMetric(mean(backlog[4*count/5:]), "backlog-late")
		})
	}
}

func mean(values []int) (sum float64) {
	for _, value := range values {
		sum += float64(value)
	}
	return sum / float64(len(values))
}

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// replies returns a channel that gets a value for each reply in any Thread.
func replies(tb testing.TB, w *rig.World) <-chan struct{} {
	req, _ := http.NewRequestWithContext(tb.Context(), http.MethodGet, w.URL+"/events", nil)
	req.Header.Set("Authorization", "Bearer "+w.Token)
	resp, err := http.DefaultClient.Do(req) //nolint:bodyclose // The reader below closes it.
	if err != nil {
		tb.Fatal(err)
	}
	arrived := make(chan struct{}, 1000)
	go func() {
		defer resp.Body.Close()
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			if strings.Contains(lines.Text(), `"kind":"reply"`) {
				arrived <- struct{}{}
			}
		}
	}()
	return arrived
}

// This one runs in real time.
func BenchmarkAnswerDuringAJob(b *testing.B) {
	worker := rig.Steps(rig.Call("start_job", rig.Args{"command": "echo testing; sleep 360", "idempotency_key": "tests"}))
	p := newProvider(b, newClock(1), func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		switch {
		case req.Model == workerModel:
			return worker(ctx, req)
		case len(req.Messages) == 1:
			return rig.StartAll(ctx, req)
		}
		return answering(ctx, req)
	})
	w := p.world(b, rig.Options{})
	w.Up()
	w.Send("chat", "run the tests")
	w.AwaitOutput(w.AwaitWorker(0, record.WorkerWaiting).Jobs[0], "testing")
	answered := replies(b, w)
	var overheads []time.Duration
	for range 11 {
		began, before := time.Now(), p.account(routerModel).busy
		w.Send("chat", "when was the last release?")
		<-answered
		overheads = append(overheads, time.Since(began)-(p.account(routerModel).busy-before))
	}
	b.ReportMetric(100*float64(median(overheads))/float64(baseLatency), "%-over-one-call")
}

// One waking Trigger a call, with the default budget of 16,000 tokens.
func BenchmarkPromptOverManyTriggers(b *testing.B) {
	const budget = 16000
	count := sized(100_000, 2000)
	d, p := newDay(3), newProvider(b, nil, answering)
	w := p.world(b, rig.Options{})
	w.Up()
	answered, topics := replies(b, w), rand.New(rand.NewPCG(3, 3))
	for i := range count {
		// Topics come and go, so the index of Threads keeps changing.
		w.Send(fmt.Sprint("topic-", i/50+topics.IntN(10)), d.sentence(8, 50))
		<-answered
	}
	router := p.account(routerModel)
	if router.calls != count || router.largest > budget {
		b.Errorf("%d calls for %d Triggers, the largest of %d tokens", router.calls, count, router.largest)
	}
	b.ReportMetric(float64(router.largest), "largest-prompt")
	b.ReportMetric(float64(router.Prompt)/float64(count), "mean-prompt")
	b.ReportMetric(100*float64(router.repeated)/float64(router.Prompt), "%-prefix")
}

// sized lets -short try a benchmark out quickly.
func sized(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}
