package crew

import (
	"strings"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestWhatAsksForAPlanFirst(t *testing.T) {
	for text, want := range map[string]bool{
		"Plan first: add retries": true, "add retries, but plan first.": true, "PLAN-FIRST please": true, "plan it first": true,
		"show me a plan first": true, "Do not touch the API. Plan first": true, "no hurry, plan first": true,
		"no need to plan first": false, "don't plan first": false, "fix it without a plan first": false, "the floorplan first": false,
		"move the plan firstly": false, "make a plan": false,
		"no code yet - plan first": true, "Don't edit anything plan first": true, "not urgent but plan first": true, "_plan first_": true,
		"**Plan** first": true, "you don't have to make a plan first": false,
	} {
		if asksForPlan(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

func TestOnlyAPlainYesAgrees(t *testing.T) {
	for text, want := range map[string]bool{
		"yes": true, "Go ahead!": true, "@earshot LGTM, thanks": true, "Looks good to me. Do it.": true, "👍": true, "+1": true,
		"OK, go ahead with the plan": true, "that’s fine": true, "I agree": true,
		"": false, "no": false, "thanks": false, "ok?": false, "not ok": false, "don't go ahead": false, "yes, but keep the flag": false,
		"is that good?": false, "👎": false, "ok\n\nwait": false, "да нет": false, "-1": false, "ok 不": false,
		// As channels write it.
		`"go ahead"`: true, "Yes - go-ahead": true, ":thumbsup:": true, ":+1::skin-tone-3:": true, "👍🏽": true, "Ship it": true,
		"> Here is my plan.\n> - [ ] Add retries\n\nGo ahead": true, "> Reply \"go ahead\"": false,
		"Go ahead.\n\nSent from my iPhone": true, "Hi,\n\nlooks good.\n\nSam": true, "ok\n\nWait": false,
		"Yes please.\n\nBest regards,\nSam Lee\nHead of Platform | Example Inc.\n+1 555 0100\nsam@example.com": true,
		"ok\n\nThanks,\nSam\n\nPS: leave the schema alone":                                                     false, "ok\nThanks\nBUT NOT THE SCHEMA": false,
		"ok\nSent from my desk but wait for Lee": false, "Thanks,\nSam": false,
		// These ask someone else.
		"@lee please approve": false, "@lee is this ok with you": false, "do you agree": false, "is that good": false,
	} {
		if IsPlainYes(text, "sam@example.com") != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

func TestAWishForAPlanIsFoundAnywhereInAMessage(t *testing.T) {
	db := storetest.Open(t)
	for name, origin := range map[string]record.Trigger{
		"after a long text":   {Text: strings.Repeat("Retry each call. ", 2000) + "Plan first."},
		"in a mail's subject": {Summary: "Plan first: retries: Add them.", Text: "Add them."},
	} {
		origin.Kind = record.KindMessage
		origin = storetest.Append(t, db, origin)
		w := storetest.Must(t, db, func(tx *store.Tx) (record.Worker, error) {
			w, _, err := Start(tx, Order{Origin: origin, Task: "Add retries."})
			return w, err
		})
		if got := (fixture{t, db, w.ID}).worker().Agreement; got != record.PlanWanted {
			t.Errorf("%s, it gives %q", name, got)
		}
	}
}
