package agents

import (
	"context"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestDecisionsSplitOverSeveralCallsAreEachCarriedOutOnce(t *testing.T) {
	t.Parallel()
	router := func(_ context.Context, req modeltest.Request) modeltest.Reply {
		id := rig.NewsIn(req)[0].ID
		route := func(action, field, value string) rig.Args {
			return rig.Args{"decisions": []rig.Args{{"trigger": id, "action": action, field: value}}}
		}
		return modeltest.Calls(
			modeltest.Call("route", route("reply", "text", "On it.")),
			modeltest.Call("route", route("start", "task", "Fix the tests.")),
			modeltest.Call("route", route("start", "task", "Fix the tests.")),
			modeltest.Call("route", route("start", "task", "Write the docs.")),
			modeltest.Call("route", route("reply", "text", "On it.")),
			modeltest.Call("route", route("reply", "text", "Both have begun.")),
		)
	}
	w := rig.Start(t, rig.Options{Script: rig.Roles(router, func(context.Context, modeltest.Request) modeltest.Reply { return rig.Report("Done.") })})
	_, chat := w.Send("chat", "fix the tests and write the docs")
	w.AwaitTrigger(chat, record.KindReply, "Both have begun.")
	if workers, replies := rig.List[record.Worker](w.API, "/workers"), w.Triggers(chat, record.KindReply); len(workers) != 2 || len(replies) != 2 {
		t.Errorf("%d Workers and %d replies, want 2 of each", len(workers), len(replies))
	}
}

func TestATriggerThatEveryWorkerHandsBackStopsGoingRound(t *testing.T) {
	t.Parallel()
	router := func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if results := req.Last().Results; len(results) > 0 && strings.Contains(results[0].Text, "ask the person") {
			id := rig.LastID(results[0].Text, "trg_")
			return rig.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": id, "action": "reply", "text": "What do you mean?"}}})
		}
		return rig.StartAll(ctx, req)
	}
	w := rig.Start(t, rig.Options{Script: rig.Roles(router, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		return modeltest.Calls(modeltest.Call("hand_back", rig.Args{"trigger": rig.NewsIn(req)[0].ID}),
			modeltest.Call("report", rig.Args{"status": "done", "text": "Not mine."}))
	})})
	_, chat := w.Send("chat", "do the thing")
	rig.Eventually(t, "an answer", func() bool {
		if workers := rig.List[record.Worker](w.API, "/workers"); len(workers) > 3 {
			t.Fatalf("%d Workers were started for one message", len(workers))
		}
		return len(w.Triggers(chat, record.KindReply)) > 0
	})
}
