package crew

import "testing"

func TestWhatAsksForAPlanFirst(t *testing.T) {
	for text, want := range map[string]bool{
		"Plan first: add retries": true, "add retries, but plan first.": true, "PLAN-FIRST please": true, "plan it first": true,
		"show me a plan first": true, "Do not touch the API. Plan first": true, "no hurry, plan first": true,
		"no need to plan first": false, "don't plan first": false, "fix it without a plan first": false, "the floorplan first": false,
		"move the plan firstly": false, "make a plan": false,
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
	} {
		if isPlainYes(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}
