package router

import (
	"strings"
	"testing"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestTheOpeningPutsWhatIsOpenFirst(t *testing.T) {
	f := newFixture(t)
	thread := func(h record.Thread, gate record.Gate) record.Trigger {
		h.Key = record.ThreadPrefix.New()
		h = storetest.Must(t, f.DB, func(tx *store.Tx) (record.Thread, error) { return store.CreateThread(tx, h) })
		return storetest.Append(t, f.DB, record.Trigger{ThreadID: h.ID, Kind: record.KindMessage, Gate: gate})
	}
	thread(record.Thread{Title: "An old pull request", Base: "main"}, record.Tell)
	asked := thread(record.Thread{Title: "An old question"}, record.Wake)
	storetest.Write(t, f.DB, func(tx *store.Tx) error {
		w, _, err := crew.Start(tx, crew.Order{Origin: asked, Task: "Work."})
		if err == nil {
			_, err = crew.Finish(tx, w, crew.Ending{State: record.WorkerBlocked, Text: "Which port?"})
		}
		return err
	})
	busy := thread(record.Thread{Title: "An old task"}, record.Tell)
	for range 3 {
		storetest.Write(t, f.DB, func(tx *store.Tx) error {
			parent, _, err := crew.Start(tx, crew.Order{Origin: busy, Task: "Split it.", Apart: true})
			for i := 0; i < crew.MaxParts && err == nil; i++ {
				_, err = crew.Delegate(tx, parent, crew.Order{Task: "A part."})
			}
			return err
		})
	}
	for range 2 * recentThreads {
		thread(record.Thread{Title: "A commit"}, record.Tell)
	}
	if live, err := workerSections(f.DB.Read(t.Context()), ""); err != nil || len(live[0].Lines) != 3 {
		t.Errorf("parts crowd out their parents: %+v, %v", live, err)
	}
	sections := storetest.Must(t, f.DB, func(tx *store.Tx) ([]window.Section, error) { return f.Opening(tx, shared) })
	for title, want := range map[string]string{
		"Open pull": "An old pull request", "Recent": "An old question", "Workers waiting": "Which port?", "Workers that ended": "",
	} {
		var first string
		for _, s := range sections {
			if strings.HasPrefix(s.Title, title) && len(s.Lines) > 0 {
				first = s.Lines[0]
			}
		}
		if !strings.Contains(first, want) || want == "" && first != "" {
			t.Errorf("the section %q begins with %q, want %q", title, first, want)
		}
	}
}

func TestAListThatIsCutSaysWhereTheRestIs(t *testing.T) {
	f := newFixture(t)
	for i := range openPulls + 1 {
		storetest.Must(t, f.DB, func(tx *store.Tx) (record.Thread, error) {
			return store.CreateThread(tx, record.Thread{Key: record.ThreadPrefix.New(), Base: "main"})
		})
		sections, err := threadSections(f.DB.Read(t.Context()), "")
		if err != nil {
			t.Fatal(err)
		}
		if last := sections[0].Lines[i]; strings.Contains(last, "`list` threads") != (i == openPulls) {
			t.Errorf("%d open pull requests end with %q", i+1, last)
		}
	}
}

func TestADecisionThatDoesNothingIsAnError(t *testing.T) {
	f := newFixture(t)
	decided := f.read("slack")
	storetest.Write(t, f.DB, func(tx *store.Tx) error {
		return mailbox.Decide(tx, mailbox.Entry{Trigger: decided}, record.Decision{Action: "reply", Step: "stp_earlier"})
	})
	for _, c := range []struct {
		action, step string
		refused      bool
	}{{"start", "stp_later", true}, {"reply", "stp_later", true}, {"ignore", "stp_later", false}, {"start", "stp_earlier", false}} {
		_, err := notOpen(f.DB.Read(t.Context()), &agent.Call{Agent: shared, Step: c.step}, []decision{{Trigger: decided.ID, Action: c.action}})
		if record.Refused(err) != c.refused {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}

func TestAFailedCallHoldsBackWordsAndEarnsOneMoreStep(t *testing.T) {
	step := window.Step{Calls: []window.Call{{IsError: true}}}
	if err := checkStep(step, routing{[]decision{{Action: "reply", Text: "I will tell you."}}}); !record.Refused(err) {
		t.Errorf("a promise beside a failed call gives %v", err)
	}
	f := newFixture(t)
	first := f.conclude(step)
	step.Reminded = true
	if second := f.conclude(step); !first.GoOn || second.GoOn {
		t.Errorf("a failure gives %+v, and the next %+v", first, second)
	}
}
