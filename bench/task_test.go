package bench

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// smallFix has a Worker grep, read, run a slow test that fails, edit, run it again and
// report. It takes each step only once the last has shown what it needs, and asks to
// wait otherwise, so every call past six is the runtime's doing.
func smallFix(tb testing.TB, testSeconds string) (calls, firstTokens int) {
	const test = "sh test.sh"
	steps := []struct {
		needs string
		reply modeltest.Reply
	}{
		{"refund", rig.Call("grep", rig.Args{"pattern": "refund"})},
		{"shop.sh:1:", rig.Call("read_file", rig.Args{"path": "shop.sh"})},
		{"$1 + $2", rig.Call("shell", rig.Args{"command": test})},
		{"got 9, want 5", rig.Call("edit_file", rig.Args{"path": "shop.sh", "old_text": "+", "new_text": "-"})},
		{"shop.sh", rig.Call("shell", rig.Args{"command": test})},
		{"1 passed", rig.Report("The refund was added, not taken off.")},
	}
	var next, first atomic.Int32
	w := rig.Start(tb, rig.Options{
		Files: map[string]string{
			"shop.sh": "refund() { echo $(($1 + $2)); }\n",
			"test.sh": ". ./shop.sh; seq 20000; sleep " + testSeconds + "; got=$(refund 7 2)\n" +
				"[ $got = 5 ] || { echo \"FAIL: got $got, want 5\"; exit 1; }; echo 1 passed in 3.00s\n",
		},
		Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
			first.CompareAndSwap(0, int32(countTokens(string(req.Body))))
			if step := steps[next.Load()]; strings.Contains(req.LastText(), step.needs) {
				next.Add(1)
				return step.reply
			}
			return rig.Call("wait", nil)
		}),
	})
	w.Send("chat", "A refund comes out wrong. Mend it.")
	w.AwaitWorker(0, record.WorkerDone)
	for _, req := range w.Model.Requests() {
		if !req.HasTool("route") {
			calls++
		}
	}
	return calls, int(first.Load())
}

func TestASmallFixTakesSixCallsAndALeanPrompt(t *testing.T) {
	if calls, tokens := smallFix(t, "0.5"); calls != 6 || tokens > 3200 {
		t.Errorf("it takes %d calls, and the first has %d tokens", calls, tokens)
	}
}

func BenchmarkSmallFix(b *testing.B) {
	calls, tokens := smallFix(b, "10")
	b.ReportMetric(float64(calls), "worker-calls")
	b.ReportMetric(float64(tokens), "first-request-tokens")
}
