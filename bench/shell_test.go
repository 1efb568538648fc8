package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/testenv"
)

// release is the commit of the last release that made a sandbox for each job.
const release = "ec0ca23"

// BenchmarkShell times `true` in a warm Worker, from the model's answer to its next request.
func BenchmarkShell(b *testing.B) {
	const warmUp, rounds = 10, 100
	workers := []*caller{newCaller(b, releaseBinary(b)), newCaller(b, rig.Binary(b))}
	var times [2][]time.Duration
	for round := range warmUp + rounds {
		for i, worker := range workers {
			if took := worker.runTrue(b); round >= warmUp {
				times[i] = append(times[i], took)
			}
			// Each clears up after its answer, which must not count against the other.
			time.Sleep(30 * time.Millisecond)
		}
	}
	before, now := median(times[0]), median(times[1])
	b.ReportMetric(float64(now)/float64(before), "true/release")
	b.Logf("true takes %v, and took %v in the release", now, before)
}

// releaseBinary returns EARSHOT_RELEASE_BIN, or else builds the release from this repository's history.
func releaseBinary(b *testing.B) string {
	if path := os.Getenv("EARSHOT_RELEASE_BIN"); path != "" {
		return path
	}
	dir := b.TempDir()
	const script = `git -C "$1" archive "$2" | tar -x && go build -buildvcs=false -o earshot ./cmd/earshot`
	build := exec.Command("sh", "-c", script, "sh", testenv.Root(), release)
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		b.Skipf("the release cannot be built (%v: %s); name its binary in EARSHOT_RELEASE_BIN", err, output)
	}
	return filepath.Join(dir, "earshot")
}

// A caller is a Worker whose model makes one call each time it is told to.
type caller struct {
	replies chan modeltest.Reply
	results chan string
}

func newCaller(b *testing.B, program string) *caller {
	c := &caller{make(chan modeltest.Reply), make(chan string, 1)}
	p := newProvider(b, nil, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if req.Model != workerModel {
			return rig.StartAll(ctx, req)
		}
		result := ""
		for _, r := range req.Last().Results {
			result += r.Text
		}
		c.results <- result
		select {
		case reply := <-c.replies:
			return reply
		case <-ctx.Done():
			return rig.Wait
		}
	})
	w := p.world(b, rig.Options{})
	w.Program = program
	w.Up()
	w.Send("chat", "Run some commands.")
	c.next(b)
	return c
}

func (c *caller) next(b *testing.B) (result string) {
	select {
	case result = <-c.results:
	case <-time.After(time.Minute):
		b.Fatal("the Worker has stopped calling its model")
	}
	return result
}

func (c *caller) runTrue(b *testing.B) time.Duration {
	began := time.Now()
	// The watchdog would stop a Worker that repeats itself.
	c.replies <- rig.Call("shell", rig.Args{"command": fmt.Sprint("true ", began.UnixNano())})
	if result := c.next(b); !strings.Contains(result, "done") {
		b.Fatalf("the command did not end well: %s", result)
	}
	return time.Since(began)
}
