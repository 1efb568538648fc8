package oversight

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

var router = rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
	if strings.Contains(news.Text, "are you there") {
		return rig.Args{"action": "reply", "text": "Still here."}
	}
	return rig.Args{"action": "start", "task": "Work."}
})

// busy makes a different call at every step, for ever.
func busy(_ context.Context, req modeltest.Request) modeltest.Reply {
	return rig.Call("write_file", rig.Args{"path": "work.txt", "content": strings.Repeat("x", len(req.Messages))})
}

func capOf(w *rig.World, name string) (cost, limit float64) {
	for _, c := range rig.Get[api.Cost](w.API, "/cost").Caps {
		if c.Name == name {
			return c.Cost, c.CostLimit
		}
	}
	return 0, 0
}

func TestADailyCapHoldsWithTwentyWorkersAtOnce(t *testing.T) {
	t.Parallel()
	const workers = 20
	var inFlight atomic.Int32
	allCalling := make(chan struct{})
	w := rig.Start(t, rig.Options{
		// Cached input is at full price, so that a call costs nearly what is reserved for it.
		Provider: "max_output_tokens = 100\n[providers.test.models.large]\nprice = { input = 10, output = 10, cache_read = 10 }\n" +
			"[providers.test.models.small]\nprice = { input = 0.1, output = 0.1 }",
		Config: fmt.Sprintf("[limits]\nworkers = %d\ncost_per_day = 1.5", workers),
		Script: rig.Roles(router, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
			if inFlight.Add(1) == workers {
				close(allCalling)
			}
			<-allCalling
			return busy(ctx, req)
		}),
	})
	var chat string
	for range workers {
		_, chat = w.Send("chat", "work")
	}
	allPaused := func() {
		for n := range workers {
			w.AwaitWorker(n, record.WorkerPaused)
		}
	}
	allPaused()
	if cost, limit := capOf(w, "day"); cost > 0.9*limit || cost < 0.7*limit {
		t.Errorf("$%.3f was spent under a cap of $%.2f, a tenth of which is the Router's", cost, limit)
	}
	if told := w.AwaitTrigger(chat, record.KindNotice, "today's cap"); !strings.Contains(told.Text, "earshot resume") {
		t.Errorf("the owner is not told how to go on: %s", told.Text)
	}
	w.Send("chat", "are you there?")
	w.AwaitTrigger(chat, record.KindReply, "Still here.")

	w.MustRun("resume")
	allPaused()
	if cost, limit := capOf(w, "day"); limit != 3 || cost > 0.9*limit || cost < 0.7*limit {
		t.Errorf("after resuming, $%.3f was spent under a cap of $%.2f", cost, limit)
	}
	if output := w.MustRun("cost", "--by", "model"); !strings.Contains(output, "test/large") {
		t.Error(output)
	}
}

func TestAModelWithNoPriceIsCappedInTokens(t *testing.T) {
	t.Parallel()
	var finish atomic.Bool
	w := rig.Start(t, rig.Options{
		Provider: "max_output_tokens = 100", Config: "[limits]\ntokens_per_worker = 9000",
		Script: rig.Roles(router, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
			if finish.Load() {
				return rig.Report("Finished.")
			}
			return busy(ctx, req)
		}),
	})
	w.Send("chat", "work")
	worker := w.AwaitWorker(0, record.WorkerPaused)
	if !strings.Contains(worker.Problem, "tokens_per_worker") {
		t.Errorf("the problem is %q", worker.Problem)
	}
	w.Restart()
	w.AwaitWorker(0, record.WorkerPaused)
	finish.Store(true)
	w.MustRun("resume", worker.ID)
	w.AwaitWorker(0, record.WorkerDone)
}

func withJudge(verdict string, judged *atomic.Int32, worker modeltest.Script) modeltest.Script {
	return func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if len(req.Tools) == 0 {
			judged.Add(1)
			return modeltest.Reply{Text: verdict}
		}
		return rig.Roles(router, worker)(ctx, req)
	}
}

func TestALoopingWorkerIsNudgedAndThenPaused(t *testing.T) {
	t.Parallel()
	var judged atomic.Int32
	w := rig.Start(t, rig.Options{Script: withJudge("STUCK: it rereads one file.", &judged, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.LastText(), "just report") {
			return rig.Report("Reported.")
		}
		return rig.Call("read_file", rig.Args{"path": "README.md"})
	})})
	_, chat := w.Send("chat", "work")
	worker := w.AwaitWorker(0, record.WorkerPaused)
	w.AwaitTrigger(chat, record.KindNotice, worker.ID+" is paused")
	nudged := slices.ContainsFunc(w.Model.Requests(), func(r modeltest.Request) bool {
		return r.Model == "large" && strings.Contains(r.LastText(), "it rereads one file")
	})
	if !nudged || judged.Load() != 2 {
		t.Errorf("nudged: %t; judged %d times", nudged, judged.Load())
	}
	w.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+worker.ID+"/messages", rig.Args{"text": "just report"})
	w.MustRun("resume", worker.ID)
	w.AwaitWorker(0, record.WorkerDone)
}

func TestHealthyWorkersAreLeftAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		step   modeltest.Script
		judged int32
	}{
		"varied work is never judged": {busy, 0},
		"repetition can be progress": {func(context.Context, modeltest.Request) modeltest.Reply {
			return rig.Call("read_file", rig.Args{"path": "README.md"})
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var judged atomic.Int32
			w := rig.Start(t, rig.Options{Script: withJudge("PROGRESS: it is counting.", &judged, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
				if len(req.Messages) > 60 {
					return rig.Report("Finished.")
				}
				return c.step(ctx, req)
			})})
			_, chat := w.Send("chat", "work")
			w.AwaitWorker(0, record.WorkerDone)
			if notices := w.Triggers(chat, record.KindNotice); judged.Load() != c.judged || len(notices) > 0 {
				t.Errorf("judged %d times, with the notices %v", judged.Load(), notices)
			}
		})
	}
}

func TestATaskGoesOnWithTheFallBackModel(t *testing.T) {
	t.Parallel()
	options := rig.Options{Format: modeltest.Anthropic, Worker: `fallback = ["spare/other"]`}
	options.Script = rig.Roles(router, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		switch {
		case req.Model == "large" && len(req.Messages) == 1:
			return rig.Call("write_file", rig.Args{"path": "first.txt", "content": "one\n"})
		case req.Model == "large":
			return modeltest.Reply{Status: http.StatusServiceUnavailable, Error: "down"}
		case strings.Contains(req.Text(), "Created first.txt") && req.Format == modeltest.Responses:
			return rig.Report("Finished on the spare.")
		}
		return rig.Report("Lost the thread.")
	})
	w := rig.New(t, options)
	options.Config = fmt.Sprintf("[providers.spare]\nformat = \"openai-responses\"\nbase_url = %q\nkey = \"env:MODEL_KEY\"", w.ModelURL)
	w.Configure(options)
	w.Up()
	_, chat := w.Send("chat", "work")
	if worker := w.AwaitWorker(0, record.WorkerDone); !strings.Contains(worker.Report.Text, "on the spare") || worker.Branch == "" {
		t.Errorf("the Worker ended as %+v: %s", worker, worker.Report.Text)
	}
	w.AwaitTrigger(chat, record.KindNotice, "test/large stays down")
}

func TestPauseHoldsEverythingThroughARestart(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(router, busy)})
	w.MustRun("pause")
	w.Restart()
	_, chat := w.Send("chat", "are you there?")
	w.AwaitTrigger(chat, record.KindNotice, "earshot resume")
	if calls := len(w.Model.Requests()); calls > 0 || !rig.Get[api.Status](w.API, "/status").Paused {
		t.Errorf("%d model calls during the pause", calls)
	}
	w.MustRun("resume")
	w.AwaitTrigger(chat, record.KindReply, "Still here.")
}

func TestALongRetryAfterMovesToTheFallBackAtOnce(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Router: `fallback = ["test/other"]`, Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if req.Model == "small" {
			return modeltest.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}, Error: "slow down"}
		}
		return router(ctx, req)
	}})
	_, chat := w.Send("chat", "are you there?")
	w.AwaitTrigger(chat, record.KindReply, "Still here.")
}
