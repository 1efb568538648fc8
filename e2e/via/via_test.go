package via

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

var router = rig.Router(func(req modeltest.Request, news rig.News) rig.Args {
	switch {
	case strings.Contains(news.Text, "fix the tests"):
		return rig.Args{"action": "start", "task": "Fix the failing tests."}
	case strings.Contains(news.Text, "skip the e2e"):
		return rig.Args{"action": "attach", "worker": rig.LastID(req.Text(), "wkr_")}
	}
	return rig.Args{"action": "reply", "text": "Lisbon."}
})

func worker(_ context.Context, req modeltest.Request) modeltest.Reply {
	switch {
	case len(req.Messages) == 1:
		return rig.Call("start_job", rig.Args{"command": "echo running; sleep 600", "idempotency_key": "suite"})
	case strings.Contains(req.Last().Text, "skip the e2e"):
		return rig.Call("write_file", rig.Args{"path": "fix.txt", "content": "mended\n"})
	case strings.Contains(req.Text(), "Created fix.txt"):
		return rig.Report("Fixed.")
	}
	return rig.Wait
}

func (p *pair) tellTheStory() {
	hub := p.hub
	_, chat := hub.Send("chat", "please fix the tests")
	suite := hub.AwaitWorker(0, record.WorkerWaiting).Jobs[0]
	hub.AwaitOutput(suite, "running")
	hub.Send("chat", "what is the capital of Portugal?")
	hub.AwaitTrigger(chat, record.KindReply, "Lisbon.")
	hub.Send("chat", "skip the e2e tests")
	hub.AwaitTrigger(chat, record.KindReport, "Fixed.")
	hub.AwaitJob(suite)
	if got := p.laptop.Git("show", hub.AwaitWorker(0, record.WorkerDone).Branch+":fix.txt"); got != "mended" {
		p.t.Errorf("the branch has %q", got)
	}
	if refusals := p.laptop.Model.Refusals(); len(refusals) > 0 {
		p.t.Errorf("the provider refused %q", refusals)
	}
	if traffic := p.tap.traffic(); !strings.Contains(traffic, `"model":"large"`) || !strings.Contains(traffic, "data: {") {
		p.t.Error("the tap did not see requests and answers in the clear")
	}
	p.checkKeyStayedHome()
}

func TestTheStoryRunsWithTheKeyAtHome(t *testing.T) {
	t.Parallel()
	for _, format := range modeltest.Formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, format, rig.Roles(router, worker))
			p.dial()
			p.tellTheStory()
			if audit := p.hub.MustRun("audit"); !strings.Contains(audit, "via:test") {
				t.Errorf("the audit log lacks the model's calls:\n%s", audit)
			}
		})
	}
}

func TestAnswersCrossFromAnotherHub(t *testing.T) {
	t.Parallel()
	database := storetest.Postgres(t)
	p := newPair(t, modeltest.Chat, router, "--database", database)
	p.hub.Database = database
	other, api := *p.hub, *p.hub.API
	other.API, other.Data = &api, t.TempDir()
	other.Env = append(slices.Clone(other.Env), "EARSHOT_DATA="+other.Data)
	other.Serve("hub", "--database", database)
	// The runner's hub has no model from here on, so only the other can answer.
	p.hub.Process.End(syscall.SIGTERM)
	p.hub.Configure(rig.Options{})
	p.hub.Serve("hub", "--database", database)
	p.tap = newTap(t, p.hub.URL)
	p.dial()

	_, chat := other.Send("chat", "what is the capital of Portugal?")
	rig.Eventually(t, "the other hub to take a turn", func() bool {
		other.Send("chat", "well?")
		return len(other.Triggers(chat, record.KindReply)) > 0
	})
	p.checkKeyStayedHome()
}

func TestAnAbsentRunnerIsAnOutageAndLosesNothing(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	p := newPair(t, modeltest.Chat, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if calls.Add(1) == 1 {
			<-ctx.Done()
		}
		return router(ctx, req)
	})
	_, chat := p.hub.Send("chat", "what is the capital of Portugal?")
	p.awaitStatus(`through the runner \"laptop\", which is away`)
	p.dial()
	rig.Eventually(t, "a call", func() bool { return calls.Load() > 0 })
	p.dial() // killed in mid-answer
	p.hub.AwaitTrigger(chat, record.KindReply, "Lisbon.")
	if replies := p.hub.Triggers(chat, record.KindReply); len(replies) != 1 {
		t.Errorf("%d replies to one message", len(replies))
	}
}

func TestACallOutlastsACutLinkAndEndsWithAPause(t *testing.T) {
	t.Parallel()
	asked, answer := make(chan context.Context, 8), make(chan struct{})
	p := newPair(t, modeltest.Chat, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		asked <- ctx
		select {
		case <-answer:
		case <-ctx.Done():
		}
		return router(ctx, req)
	})
	p.dial()
	_, chat := p.hub.Send("chat", "what is the capital of Portugal?")
	rig.Eventually(t, "the hub to wait for the answer", func() bool { return len(asked) == 1 && strings.Contains(p.tap.traffic(), "ReadModelCall") })
	<-asked
	p.tap.cut()
	rig.Eventually(t, "a new link", func() bool { return p.welcomes() > 1 })
	answer <- struct{}{}
	p.hub.AwaitTrigger(chat, record.KindReply, "Lisbon.")
	if len(asked) > 0 {
		t.Fatal("the provider was asked twice")
	}

	p.hub.Send("chat", "and of Spain?")
	call := <-asked
	p.hub.MustRun("pause")
	rig.Eventually(t, "the provider to be let go", func() bool { return call.Err() != nil && strings.Count(p.tap.traffic(), "EndModelCall") > 1 })
}

func TestMistakesAtHomeAreExplained(t *testing.T) {
	t.Parallel()
	var p *pair
	p = newPair(t, modeltest.Chat, func(context.Context, modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Status: http.StatusUnauthorized, Error: "Incorrect key: " + p.laptop.ModelKey}
	})
	const credential, lent = "[credentials.MODEL_KEY]\nvalue = %q\nurl = %q\nallow = [%q]\n", "[providers.test]\ncredential = \"MODEL_KEY\"\n"
	url := p.laptop.ModelURL
	for _, mistake := range []struct{ config, says string }{
		{fmt.Sprintf(credential, "env:MODEL_KEY", url, "POST /**"), "set credential under [providers.test]"},
		{fmt.Sprintf(credential, "env:MODEL_KEY", url+"/other", "POST /**") + lent, "base_url agree"},
		{fmt.Sprintf(credential, "env:NOT_SET", url, "POST /**") + lent, "cannot read the credential MODEL_KEY"},
		{fmt.Sprintf(credential, "env:MODEL_KEY", url, "GET /models") + lent, "POST /v1/chat/completions"},
		{fmt.Sprintf(credential, "env:MODEL_KEY", url, "POST /**") + lent, `names on the runner \"laptop\"`},
	} {
		if calls := len(p.laptop.Model.Requests()); calls > 0 {
			t.Fatalf("%d calls got through", calls)
		}
		p.configureLaptop(mistake.config)
		p.dial()
		p.hub.Send("chat", "hello")
		p.awaitStatus(mistake.says)
	}
	p.checkKeyStayedHome()
	if output, _ := p.hub.Run("eval", "test/small", "test/large"); !strings.Contains(output, "only a running hub can reach") {
		t.Errorf("eval said: %s", output)
	}
}
