package broker

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A cost is in seconds. Processor time stays meaningful on a busy machine.
type cost struct{ wall, cpu float64 }

func cpuTime() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// BenchmarkThroughput reports HTTPS through the broker as a share of direct
// throughput. The two take turns, so that other load weighs on both.
func BenchmarkThroughput(b *testing.B) {
	const clients, each = 16, 100
	for _, kB := range []int{1, 16} {
		b.Run(fmt.Sprint(kB, "kB"), func(b *testing.B) {
			body := []byte(strings.Repeat(`{"id":"ch_3MmlLrLkdIwHu7ix","amount":1099,"paid":true},`, 400))[:kB<<10]
			r := newRig(b, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(len(body)))
				must(w.Write(body))
			})
			for i := range 20 {
				r.options.Secrets.Add(fmt.Sprint("OTHER_", i), rand.Text())
			}
			direct, brokered := r.transport(), r.transport()
			direct.Proxy, direct.DialContext = nil, r.options.Dial
			direct.ForceAttemptHTTP2, brokered.ForceAttemptHTTP2 = false, false
			round := func(transport *http.Transport, total *cost) {
				var group sync.WaitGroup
				start, startCPU := time.Now(), cpuTime()
				for range clients {
					group.Go(func() {
						for range each {
							request := must(http.NewRequest(http.MethodGet, api+"/v1/charges", nil))
							request.Header.Set("Authorization", "Bearer "+r.lease.Placeholders["KEY"])
							response := must(transport.RoundTrip(request)) //nolint:bodyclose // It is, below.
							if n := must(io.Copy(io.Discard, response.Body)); int(n) != len(body) {
								b.Errorf("%s with %d bytes", response.Status, n)
							}
							response.Body.Close()
						}
					})
				}
				group.Wait()
				total.wall += time.Since(start).Seconds()
				total.cpu += cpuTime() - startCPU
			}
			var warmUp, ofDirect, ofBrokered cost
			round(direct, &warmUp)
			round(brokered, &warmUp)
			for b.Loop() {
				round(direct, &ofDirect)
				round(brokered, &ofBrokered)
			}
			b.ReportMetric(ofDirect.wall/ofBrokered.wall, "of-direct")
			b.ReportMetric(ofDirect.cpu/ofBrokered.cpu, "of-direct-by-cpu")
			b.ReportMetric(float64(b.N*clients*each)/ofBrokered.wall, "req/s")
		})
	}
}
