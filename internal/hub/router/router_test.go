package router

import (
	"errors"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

var shared = agent.Agent{ID: mailbox.RouterID(""), Role: mailbox.RouterRole}

type fixture struct {
	*testing.T
	*Role
}

func newFixture(t *testing.T) fixture {
	return fixture{t, &Role{DB: storetest.Open(t), Config: config.NewLive(&config.Config{})}}
}

// read gives the Router a message, which it has then been shown.
func (f fixture) read(source string) record.Trigger {
	t := storetest.Append(f, f.DB, record.Trigger{Kind: record.KindMessage, Source: source})
	storetest.Write(f, f.DB, func(tx *store.Tx) error {
		return errors.Join(mailbox.ToRouter(tx, t, true, ""), shared.Advance(tx, "", 1000, 0))
	})
	return t
}

func (f fixture) decide(t record.Trigger, d decision) (outcome, error) {
	return store.Write(f.Context(), f.DB, func(tx *store.Tx) (outcome, error) { return f.act(tx, shared, t, d) })
}

func (f fixture) conclude(step window.Step) agent.Next {
	return storetest.Must(f, f.DB, func(tx *store.Tx) (agent.Next, error) { return f.Conclude(tx, shared, step) })
}

func (f fixture) action(t record.Trigger) string {
	decisions := storetest.Must(f, f.DB, func(tx *store.Tx) ([]record.Decision, error) { return mailbox.Decisions(tx, t.ID) })
	return append(decisions, record.Decision{})[0].Action
}

func TestABadDecisionIsRefusedWithItsFix(t *testing.T) {
	f := newFixture(t)
	message := f.read(intake.LocalSource)
	for want, d := range map[string]decision{
		`needs "text"`:     {Action: "reply"},
		`needs "task"`:     {Action: "start"},
		`needs "worker"`:   {Action: "attach"},
		"is not an action": {Action: "delegate"},
		"no profile":       {Action: "start", Task: "Work.", Profile: "deep"},
		"nothing has the":  {Action: "stop", Worker: "wkr_unknown"},
	} {
		if _, err := f.decide(message, d); !record.Refused(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v", d, err)
		}
	}
}

func TestATopicsOwnerGetsTheNextEventOfItsMatter(t *testing.T) {
	f := newFixture(t)
	message := f.read(intake.LocalSource)
	first, _ := f.decide(message, decision{Action: "start", Task: "Work."})
	more := storetest.Append(t, f.DB, record.Trigger{ThreadID: message.ThreadID, Kind: record.KindCIFailed})
	if second, err := f.decide(more, decision{Action: "start", Task: "More."}); second.action != "attach" || second.worker != first.worker {
		t.Errorf("after %+v came %+v (%v)", first, second, err)
	}
	more = storetest.Append(t, f.DB, record.Trigger{ThreadID: message.ThreadID, Kind: record.KindMessage})
	if third, err := f.decide(more, decision{Action: "start", Task: "Other."}); third.action != "start" || third.worker == first.worker {
		t.Errorf("after %+v came %+v (%v)", first, third, err)
	}
}

func TestATriggerIsHandedBackThreeTimesAtMost(t *testing.T) {
	f := newFixture(t)
	message, start := f.read(intake.LocalSource), decision{Action: "start", Task: "Work."}
	for range maxHandBacks {
		done, err := f.decide(message, start)
		if err != nil || done.action != "start" {
			t.Fatalf("%+v, %v", done, err)
		}
		storetest.Write(t, f.DB, func(tx *store.Tx) error { return crew.HandBack(tx, record.Worker{ID: done.worker}, message.ID) })
	}
	if _, err := f.decide(message, start); !errors.Is(err, record.ErrConflict) {
		t.Errorf("a fourth start gives %v", err)
	}
}

func TestPlainTextAnswersOnlyALocalChat(t *testing.T) {
	talk := window.Step{Answer: model.Message{Text: "Let me think."}}
	f := newFixture(t)
	local := f.read(intake.LocalSource)
	if next := f.conclude(talk); next.GoOn || f.action(local) != "reply" {
		t.Errorf("in the chat: %+v, decided as %q", next, f.action(local))
	}
	public := f.read("forum")
	if next := f.conclude(talk); !strings.Contains(next.Reminder, public.ID) || f.action(public) != "" {
		t.Errorf("in public: %+v, decided as %q", next, f.action(public))
	}
	if next := f.conclude(talk); next.GoOn || f.action(public) != record.Undecided {
		t.Errorf("after its reminder: %+v, decided as %q", next, f.action(public))
	}
}

func TestDecisionsAreGroupedByTriggerWithoutRepeats(t *testing.T) {
	a, b, c := decision{Trigger: "1", Action: "reply"}, decision{Trigger: "2"}, decision{Trigger: "1", Action: "start"}
	if groups := byTrigger([]decision{a, b, a, c}); len(groups) != 2 || len(groups[0]) != 2 || groups[0][1] != c {
		t.Errorf("%+v", groups)
	}
}

func TestAStartFromOtherCodeIsStoredOrToldToTheOwner(t *testing.T) {
	f := newFixture(t)
	message := f.read(intake.LocalSource)
	start := func(trigger record.Trigger, from string) (outcome, error) {
		d := decision{Trigger: trigger.ID, Action: "start", Task: "Review " + from, From: from}
		d.code, d.noCode = f.locate(t.Context(), shared, d)
		return f.decide(trigger, d)
	}
	if _, err := start(message, "wkr_unknown"); !errors.Is(err, record.ErrNotFound) {
		t.Errorf("from an unknown Worker: %v", err)
	}
	first, _ := start(message, "PR 12")
	if from, err := crew.FromOf(f.DB.Read(t.Context()), first.worker); from.Ref != "refs/pull/12/head" {
		t.Errorf("it starts from %+v (%v)", from, err)
	}
	more := storetest.Append(t, f.DB, record.Trigger{ThreadID: message.ThreadID, Kind: record.KindCIFailed})
	second, err := start(more, "release")
	note, _ := store.Value[string](f.DB.Read(t.Context()), `SELECT note FROM mailbox WHERE trigger_id = $1`, more.ID)
	if second.worker != first.worker || !strings.Contains(note, `start from "release"`) {
		t.Errorf("%+v is told %q (%v)", second, note, err)
	}
}

func TestTheSendersWorkspaceOverridesTheModels(t *testing.T) {
	f := newFixture(t)
	storetest.Exec(t, f.DB, `INSERT INTO runners (name, connected, seen, info) VALUES ('box', TRUE, 0, '{"name": "box", "workspaces": [{"name": "docs"}]}')`)
	message := storetest.Append(t, f.DB, record.Trigger{Kind: record.KindMessage, Workspace: "docs"})
	done, err := f.decide(message, decision{Action: "start", Task: "Work.", Workspace: "elsewhere"})
	if w, _ := crew.Get(f.DB.Read(t.Context()), done.worker); w.Workspace != "docs" {
		t.Errorf("it works in %q (%v)", w.Workspace, err)
	}
}
