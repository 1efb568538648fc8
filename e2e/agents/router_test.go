package agents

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
	"earshot/internal/hub/api"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

var echo = rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
	return rig.Args{"action": "reply", "text": "about " + news.ID}
})

func awaitDecision(w *rig.World, id string) []record.Decision {
	var detail api.TriggerDetail
	rig.Eventually(w.TB, "a decision about "+id, func() bool {
		detail = rig.Get[api.TriggerDetail](w.API, "/triggers/"+id)
		return len(detail.Decisions) > 0
	})
	return detail.Decisions
}

func TestMessagesDuringASlowCallArriveTogetherInOrder(t *testing.T) {
	t.Parallel()
	began, release := make(chan struct{}), make(chan struct{})
	w := rig.Start(t, rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if len(req.Messages) == 1 {
			close(began)
			<-release
		}
		return echo(ctx, req)
	}})
	_, chat := w.Send("chat", "first")
	<-began
	var sent []string
	for i := range 10 {
		id, _ := w.Send("chat", fmt.Sprint("message ", i))
		sent = append(sent, id)
	}
	close(release)
	w.AwaitTrigger(chat, record.KindReply, sent[9])

	// A restart looks at every agent afresh, so an idle one would be called now.
	w.Process.End(syscall.SIGTERM)
	w.Up()
	w.AwaitJob(w.StartJob("true"))
	requests := w.Model.Requests()
	if len(requests) != 2 {
		t.Fatalf("%d model calls, want 2", len(requests))
	}
	var shown []string
	for _, news := range rig.NewsIn(requests[1]) {
		shown = append(shown, news.ID)
	}
	if !slices.Equal(shown, sent) {
		t.Errorf("the second call has %v, want %v", shown, sent)
	}
}

func TestBadCallsGoBackToTheModel(t *testing.T) {
	t.Parallel()
	mistakes := []struct{ tool, arguments, advice string }{
		{"shell", `{}`, "use one of: route"},
		{"route", `{"decisions": [`, "not a JSON object"},
		{"route", `{}`, `needs "decisions"`},
		{"route", `{"decisions": "all"}`, "must be of type array"},
		{"route", `{"decisions": [{"trigger": "trg_nonsense", "action": "ignore"}]}`, "nothing has the ID"},
		{"route", `{"decisions": [{"trigger": "ID", "action": "dance"}]}`, "use reply, start"},
		{"route", `{"decisions": [{"trigger": "ID", "action": "reply", "text": "half"}, {"trigger": "ID", "action": "start"}]}`, `needs "task"`},
		{"route", `{"decisions": [{"trigger": "ID", "action": "start", "task": "x", "profile": "deep"}]}`, "no profile"},
	}
	w := rig.Start(t, rig.Options{Format: modeltest.Anthropic, Script: func(_ context.Context, req modeltest.Request) modeltest.Reply {
		id, turn := rig.LastID(req.Messages[0].Text, "trg_"), len(req.Messages)/2
		if turn > 0 {
			if result := req.Last().Results[0]; !result.IsError || !strings.Contains(result.Text, mistakes[turn-1].advice) {
				t.Errorf("%v was answered with %+v", mistakes[turn-1], result)
			}
		}
		if turn == len(mistakes) {
			return modeltest.Reply{Text: "At last."}
		}
		return modeltest.Calls(modeltest.Call(mistakes[turn].tool, strings.ReplaceAll(mistakes[turn].arguments, "ID", id)))
	}})
	_, chat := w.Send("chat", "hello")
	w.AwaitTrigger(chat, record.KindReply, "At last.")
	if replies := w.Triggers(chat, record.KindReply); len(replies) != 1 {
		t.Errorf("half of a refused decision was carried out: %v", replies)
	}
}

func TestUndecidedTriggerGetsOneReminderAndThenShows(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: func(context.Context, modeltest.Request) modeltest.Reply { return modeltest.Reply{} }})
	id, chat := w.Send("chat", "hello")
	w.AwaitTrigger(chat, record.KindNotice, id+" in "+chat+" is undecided")
	requests := w.Model.Requests()
	if len(requests) != 2 || !strings.Contains(requests[1].LastText(), "Call route now") || awaitDecision(w, id)[0].Action != record.Undecided {
		t.Errorf("%d calls, the last with %q", len(requests), requests[len(requests)-1].LastText())
	}
}

func TestAnOutageDelaysAndLosesNothing(t *testing.T) {
	t.Parallel()
	faults := []modeltest.Reply{{Status: 529, Error: "overloaded"}, {Text: "half an ans", Break: true}}
	var calls atomic.Int32
	w := rig.Start(t, rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if n := int(calls.Add(1)); n <= len(faults) {
			return faults[n-1]
		}
		return echo(ctx, req)
	}})
	id, chat := w.Send("chat", "hello")
	w.AwaitTrigger(chat, record.KindReply, id)
	if all := w.Triggers(chat); len(all) != 2 {
		t.Errorf("want the message and one reply, got %v", all)
	}
}

func TestAMessageThatAlwaysFailsIsSetAsideAlone(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.Text(), "indigestible") {
			return modeltest.Reply{Status: http.StatusBadRequest, Error: "this content is not accepted"}
		}
		return echo(ctx, req)
	}})
	w.MustRun("pause")
	before, chat := w.Send("chat", "before")
	culprit, _ := w.Send("chat", "something indigestible")
	after, _ := w.Send("chat", "after")
	w.MustRun("resume")

	w.AwaitTrigger(chat, record.KindNotice, culprit+" was set aside")
	later, _ := w.Send("chat", "later")
	for id, want := range map[string]string{before: "reply", culprit: record.SetAside, after: "reply", later: "reply"} {
		if got := awaitDecision(w, id); len(got) != 1 || got[0].Action != want {
			t.Errorf("%s: %v, want %s", id, got, want)
		}
	}
}

func TestOverflowCausesASpillAndARetry(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: echo, Refusals: true})
	const limit = 4000
	w.Model.SetContextLimit(limit)
	w.Up()
	for i := range 30 {
		id, chat := w.Send("chat", fmt.Sprint("message ", i, strings.Repeat(" and so on", 60)))
		w.AwaitTrigger(chat, record.KindReply, id)
	}
	if refused := len(w.Model.Refusals()); refused == 0 || refused > 3 {
		t.Errorf("%d overflows; the budget should be learnt from the first", refused)
	}
}

func TestWithNoKeyTriggersAreHeldUntilThereIsAModel(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: echo})
	rig.WriteFiles(t, w.Home, map[string]string{"empty.toml": ""})
	w.Up("--config", w.Home+"/empty.toml")
	id, chat := w.Send("chat", "hello")
	w.AwaitTrigger(chat, record.KindNotice, "ANTHROPIC_API_KEY")
	w.Restart()
	w.AwaitTrigger(chat, record.KindReply, id)
}

func TestAWrongKeyOrModelIsShownAtOnce(t *testing.T) {
	t.Parallel()
	for phrase, spoil := range map[string]func(*modeltest.Server){
		"MODEL_KEY": func(s *modeltest.Server) { s.Key = "another" },
		"small":     func(s *modeltest.Server) { s.Models = []string{"large"} },
	} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t, rig.Options{Script: echo, Refusals: true})
			spoil(w.Model)
			w.Up()
			_, chat := w.Send("chat", "hello")
			w.AwaitTrigger(chat, record.KindNotice, phrase)
			if status := rig.Get[api.Status](w.API, "/status"); status.Waiting != 1 || !strings.Contains(status.Problem, phrase) {
				t.Errorf("status: %+v", status)
			}
		})
	}
}
