package oversight

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestAnErrorThatEveryRequestGetsHoldsMessages(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	w := rig.Start(t, rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if !mended.Load() {
			return modeltest.Reply{Status: http.StatusBadRequest, Error: "Tenant routing is not switched on"}
		}
		return router(ctx, req)
	}})
	_, chat := w.Send("chat", "are you there?")
	if told := w.AwaitTrigger(chat, record.KindNotice, "Tenant routing"); !strings.Contains(told.Text, "will be answered") {
		t.Errorf("the sender is told: %s", told.Text)
	}
	mended.Store(true)
	w.Send("chat", "are you there now?")
	rig.Eventually(t, "both to be answered", func() bool { return len(w.Triggers(chat, record.KindReply)) == 2 })
}

func TestOneMessageThatLooksLikeASetupFaultHoldsNoOther(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.Text(), "DROP TABLE") {
			return modeltest.Reply{Status: http.StatusForbidden, Body: "<html>Blocked by the firewall</html>"}
		}
		return router(ctx, req)
	}})
	blocked, chat := w.Send("chat", "why is DROP TABLE slow?")
	if told := w.AwaitTrigger(chat, record.KindNotice, blocked+" was set aside"); strings.Contains(told.Text, "check the key") {
		t.Errorf("the key is blamed: %s", told.Text)
	}
	w.Send("chat", "are you there?")
	w.AwaitTrigger(chat, record.KindReply, "Still here.")
}

func TestWhatAModelRefusesIsSentOnce(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int32
	w := rig.Start(t, rig.Options{Format: modeltest.Anthropic, Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if req.HasTool("route") && !strings.Contains(req.Text(), "forbidden") {
			return router(ctx, req)
		}
		refusals.Add(1)
		return modeltest.Reply{Refuse: true}
	}})
	_, chat := w.Send("chat", "are you there?")
	w.AwaitTrigger(chat, record.KindReply, "Still here.")
	refused, _ := w.Send("chat", "something forbidden")
	if told := w.AwaitTrigger(chat, record.KindNotice, refused+" was set aside"); !strings.Contains(told.Text, "cyber") || refusals.Load() != 1 {
		t.Errorf("after %d refusals: %s", refusals.Load(), told.Text)
	}
	w.Send("chat", "work")
	w.AwaitWorker(0, record.WorkerFailed)
	if w.AwaitTrigger(chat, record.KindReport, "cyber"); refusals.Load() != 2 {
		t.Errorf("a task was refused %d times", refusals.Load()-1)
	}
}

func TestAnswersThatRunOutOfTimeAreCountedAndNotRepeatedForEver(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{
		Format: modeltest.Anthropic, Provider: "timeout = '500ms'\nmax_output_tokens = 100\nprice = { input = 0, output = 1000 }",
		Script: func(context.Context, modeltest.Request) modeltest.Reply { return modeltest.Reply{Stall: true} },
	})
	_, chat := w.Send("chat", "think hard")
	w.AwaitTrigger(chat, record.KindNotice, "raise timeout")
	// Three times half a second makes 150 tokens at the least.
	if cost, _ := capOf(w, "day"); cost < 0.15 || len(w.Model.Requests()) > 3 {
		t.Errorf("$%.3f was booked for %d calls", cost, len(w.Model.Requests()))
	}
}

func TestWhatAGatewaySaysACallCostCountsAgainstTheCaps(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Roles(router, busy), Config: "[limits]\ncost_per_worker = 0.6"})
	w.Up("--model", "test/anthropic/claude-sonnet-5.6")
	_, chat := w.Send("chat", "work")
	w.AwaitWorker(0, record.WorkerPaused)
	w.AwaitTrigger(chat, record.KindNotice, "$0.75 of $0.60 is spent")
}
