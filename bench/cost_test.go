package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func BenchmarkCostOfADay(b *testing.B) {
	d := newDay(1)
	direct, routed := replay(b, d, true), replay(b, d, false)
	single := runBaseline(d, *direct.preamble.Load())
	router, workers := direct.account(routerModel), direct.account(workerModel)

	b.ReportMetric(direct.cost()/single.cost(), "cost/baseline")
	b.ReportMetric(float64(router.Prompt)/dayMessages, "router-tokens/message")
	b.Logf("Earshot:  $%.2f (the Router $%.2f); %d Worker calls, %d prompt tokens, %d cached",
		direct.cost(), prices[routerModel].Cost(router.Usage), workers.calls, workers.Prompt, workers.CacheRead)
	one := single.account(workerModel)
	b.Logf("baseline: $%.2f; %d calls, %d prompt tokens, %d cached", single.cost(), one.calls, one.Prompt, one.CacheRead)
	without := routed.account(routerModel)
	b.Logf("the Router with pass_through: %d calls, %d cached tokens read; without: %d calls, %d",
		router.calls, router.CacheRead, without.calls, without.CacheRead)
}

// replay plays the day to the built binary, with real clones and real jobs.
func replay(b *testing.B, d *day, passThrough bool) *provider {
	testenv.Program(b, "curl")
	c := newClock(50)
	// A job asks this server for its output, which takes a test run's time.
	suite := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.sleep(r.Context(), testRun)
		fmt.Fprint(w, d.logs[strings.TrimPrefix(r.URL.Path, "/")])
	}))
	b.Cleanup(suite.Close)
	team := &team{day: d, suite: suite.URL, workers: map[string]*agenda{}}
	p, hookToken := newProvider(b, c, team.play), rand.Text()
	w := p.world(b, rig.Options{
		Files: d.files, Router: fmt.Sprint("pass_through = ", passThrough), Env: []string{"CI_TOKEN=" + hookToken},
		Config: fmt.Sprintf("[workspace]\nservices = { suite = %q }\n", suite.Listener.Addr()) +
			"[hooks.ci]\ntoken = \"env:CI_TOKEN\"\ngate = \"tell\"\nsummary = \"{{text}}\"\n",
	})
	w.Up()
	for _, m := range d.messages {
		for c.now() < m.at {
			pass(w, p, m.at)
		}
		if m.green {
			w.Expect(http.StatusOK, http.MethodPost, "/hooks/ci", rig.Args{"text": m.text}, "Authorization", "Bearer "+hookToken)
		} else {
			w.Expect(http.StatusAccepted, http.MethodPost, "/triggers", rig.Args{"thread": m.thread, "text": m.text, "body": m.log})
		}
	}
	for !pass(w, p, c.now()+testRun) {
	}
	if want := requests * (1 + followUps); team.reports != want {
		b.Fatalf("%d pieces of work were reported, want %d", team.reports, want)
	}
	w.Process.Kill()
	return p
}

// pass lets a little time go by, or skips ahead if all that is under way is jobs
// waiting for the clock. It reports whether nothing at all is under way.
func pass(w *rig.World, p *provider, until time.Duration) (idle bool) {
	status := rig.Get[api.Status](w.API, "/status")
	resting := status.Waiting == 0 && p.inFlight.Load() == 0 && len(status.Jobs) == p.clock.sleepers()
	for _, worker := range status.Workers {
		resting = resting && worker.State == record.WorkerWaiting
	}
	if resting && rig.Get[api.Status](w.API, "/status").LastEvent == status.LastEvent {
		p.clock.skipTo(until)
	}
	time.Sleep(3 * time.Millisecond)
	return resting && len(status.Workers) == 0
}

// A team plays both of Earshot's models by the day's plans.
type team struct {
	*day
	suite string

	mu      sync.Mutex
	workers map[string]*agenda
	reports int
}

// An agenda is what one Worker has yet to do.
type agenda struct {
	actions []action
	origin  string
	// testing is set from a test run's start to its end.
	testing bool
}

var (
	messageNumber = regexp.MustCompile(`\[m(\d+)\]`)
	ownID         = regexp.MustCompile(`You are (wkr_\w+)`)
)

func (t *team) messageOf(news rig.News) message {
	n, _ := strconv.Atoi(messageNumber.FindStringSubmatch(news.Text)[1])
	return t.messages[n]
}

func (t *team) play(ctx context.Context, req modeltest.Request) modeltest.Reply {
	if req.Model == workerModel {
		return t.work(req)
	}
	return rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		m := t.messageOf(news)
		switch owner := rig.LastID(news.Text, "wkr_"); {
		case m.plan == nil:
			return rig.Args{"action": "reply", "text": m.answer}
		case owner != "":
			return rig.Args{"action": "attach", "worker": owner}
		}
		return rig.Args{"action": "start", "task": "Find the cause of this and mend it, then run the tests: " + m.text, "text": "On it."}
	})(ctx, req)
}

func (t *team) work(req modeltest.Request) modeltest.Reply {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := ownID.FindStringSubmatch(req.Messages[0].Text)[1]
	if t.workers[id] == nil {
		t.workers[id] = &agenda{}
	}
	a := t.workers[id]
	for _, news := range rig.NewsIn(req) {
		a.actions, a.origin = append(a.actions, t.messageOf(news).plan...), news.ID
	}
	// A message that comes during a test run is taken up after it.
	if a.testing = a.testing && !strings.Contains(req.LastText(), `"exit_code"`); a.testing {
		return rig.Call("wait", nil)
	}
	next := a.actions[0]
	a.actions = a.actions[1:]
	return t.callFor(a, next)
}

func (t *team) callFor(a *agenda, next action) modeltest.Reply {
	switch next.kind {
	case "log":
		return rig.Call("recall", rig.Args{"id": a.origin})
	case "read":
		return rig.Call("read_file", rig.Args{"path": next.subject})
	case "edit":
		return editCall(next)
	case "test":
		a.testing = true
		command := fmt.Sprintf("curl -s %s/%s && %t", t.suite, next.subject, !failed(t.logs[next.subject]))
		return rig.Call("shell", rig.Args{"command": command})
	}
	if t.reports++; len(a.actions) > 0 {
		return rig.Call("report", rig.Args{"status": "progress", "text": next.subject})
	}
	return rig.Report(next.subject, a.origin)
}
