package team

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/record"
)

func TestAWatchDoesNotActOnChecksThatCannotBeRead(t *testing.T) {
	ship := rig.Args{"kinds": []string{"green"}, "thread": "octo/widgets#1", "text": "All is green.", "task": "Ship it."}
	o := openOffice(t, watcher(map[string]rig.Args{"before CI": ship, "after CI": ship, "with GitHub away": ship}), "")
	o.github.Denied = []string{"checks"}
	o.openPull("sums")
	before, told := wish(o.World, "before CI")
	wantPhrases(t, "what the Router is told", told, "Set wch_", "only tell you when the checks that Earshot can read")
	o.github.Run(githubtest.Run{Actor: "sam-hub", Branch: "sums", Commit: o.head("sums"), Jobs: []githubtest.Job{{Name: "test"}}})
	o.deliver()
	after, told := wish(o.World, "after CI")
	wantPhrases(t, "what the Router is told", told, "Told: The checks that Earshot can read", "held back")
	for _, thread := range []string{before, after} {
		news := o.AwaitTrigger(thread, record.KindReply, "has not started its task").Text
		wantPhrases(t, "the news", news, "can read have passed on PR #1", "Actions runs and commit statuses", "Checks: read",
			"was to say: “All is green.”", "“Ship it.”")
		replies := o.Triggers(thread, record.KindReply)
		if slices.ContainsFunc(replies, func(r record.Trigger) bool { return strings.HasPrefix(r.Text, "All is green.") }) {
			t.Errorf("the asker was told %+v", replies)
		}
	}

	o.github.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) })
	_, told = wish(o.World, "with GitHub away")
	wantPhrases(t, "what the Router is told", told, "Set wch_", "did not say how it stands")
	if o.workerCount() != 0 || len(o.watches()) != 1 {
		t.Errorf("there are %d Workers, and the watches %+v", o.workerCount(), o.watches())
	}
}

func TestAWorkerIsToldThatItsReviewBecameAComment(t *testing.T) {
	worker := newPuppet(t)
	o := openOffice(t, rig.Roles(startFromPull, worker.script), "")
	o.offerSums("sam-hub", "New sums", "They are rounder.")
	o.github.BeginReview(githubtest.Owner, 1)
	o.mention("review PR 1")
	worker.sees("New sums")
	worker.calls("review", rig.Args{"text": "Hm.", "comments": []rig.Args{{"path": "sum.txt", "line": 3, "text": "Off by one."}}},
		"in a plain comment", "pending review", "!comments on lines")
}
