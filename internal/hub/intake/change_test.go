package intake_test

import (
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func changeOf(number int, by string, kind record.Kind, change channel.ItemChange, labels ...string) channel.Event {
	event := comment(pull(number, "sam"), by)
	event.Kind, event.Change, event.Thread.Labels, event.Gate = kind, change, labels, record.StoreOnly
	if change.Task != "" {
		event.Gate = record.Wake
	} else if change.Withdraws != nil {
		event.Gate = record.Tell
	}
	return event
}

var (
	askForWork = channel.ItemChange{Label: "earshot", Task: "Take it on."}
	takeBack   = channel.ItemChange{Label: "earshot", Removed: true, Withdraws: []record.Kind{"pr_labeled", "pr_assigned"}}
)

func TestALabelStartsWorkAndItsRemovalStopsIt(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		s.expect(s.submit(changeOf(1, "mallory", "pr_labeled", askForWork)), "")
		asked := s.submit(changeOf(1, "sam", "pr_labeled", askForWork))
		id := s.thread(asked).Owner
		s.expect(asked, "tell router, wake "+id)
		s.expect(s.submit(changeOf(1, "sam", "pr_assigned", askForWork)), "tell router, tell "+id)
		// Each is a person's word, so none counts as a round.
		for range 5 {
			s.finish(id)
			s.expect(s.submit(changeOf(1, "sam", "pr_labeled", askForWork)), "tell router, wake "+id)
		}
		if s.submit(changeOf(1, "mallory", "pr_unlabeled", takeBack)); !s.worker(id).State.Live() {
			t.Errorf("a stranger left the Worker %s", s.worker(id).State)
		}
		if s.submit(changeOf(1, "sam", "pr_unlabeled", takeBack)); s.worker(id).State != record.WorkerStopped {
			t.Errorf("with its label gone, the Worker is %s", s.worker(id).State)
		}

		other := s.start(s.submit(comment(pull(2, "sam"), "sam")))
		if s.submit(changeOf(2, "sam", "pr_unlabeled", takeBack)); !s.worker(other.ID).State.Live() {
			t.Error("a Worker that no label asked for was stopped")
		}
	})
}

func TestARequestThatWaitsForFilesKeepsItsTaskAndItsPlace(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		s.submit(withUploads(changeOf(1, "sam", "pr_labeled", askForWork), channel.Upload{Name: "a.log", Ref: "FAIL"}))
		s.submit(changeOf(1, "sam", "pr_unlabeled", takeBack))
		s.releaseAll()
		if w := s.worker(must(store.Value[string](s.read(), `SELECT id FROM workers`))); w.Task != askForWork.Task || w.State != record.WorkerStopped {
			t.Errorf("the Worker is %+v", w)
		}
	})
}

func TestRulesOnLabelAndAssignee(t *testing.T) {
	const rules = `
[people.kim]
github = "kim-hub"
[[gate.rules]]
name = "hands off"
label = "human only"
action = "store"
[[gate.rules]]
name = "bugs"
label = "bug"
action = "start"
task = "Triage this {{label}}."
[[gate.rules]]
name = "flaky"
kind = "*"
label = "flaky"
action = "wake"
[[gate.rules]]
name = "cover"
assignee = "kim"
action = "start"
task = "Help {{assignee}} with {{label}}."
`
	onBoth(t, rules, func(t *testing.T, s scene) {
		for i, c := range []struct {
			kind       record.Kind
			change     channel.ItemChange
			has        []string
			rule, task string
		}{
			{"pr_labeled", channel.ItemChange{Label: "Bug"}, []string{"ui", "Bug"}, "bugs", `Triage this "Bug".`},
			{"pr_labeled", channel.ItemChange{Label: "ui"}, []string{"bug", "flaky", "ui"}, "", ""},
			{"pr_unlabeled", channel.ItemChange{Label: "bug", Removed: true}, nil, "", ""},
			{"pr_unlabeled", channel.ItemChange{Label: "flaky", Removed: true}, nil, "", ""},
			{"pr_edited", channel.ItemChange{}, []string{"bug"}, "", ""},
			{"pr_edited", channel.ItemChange{}, []string{"bug", "flaky"}, "flaky", ""},
			{"pr_assigned", channel.ItemChange{Assignee: "kim-hub"}, []string{"bug", "ui"}, "cover", `Help "kim-hub" with "bug, ui".`},
			{"pr_assigned", channel.ItemChange{Assignee: "sam"}, nil, "", ""},
			{"pr_labeled", askForWork, []string{"human only", "earshot"}, "hands off", ""},
		} {
			got, task := s.submit(changeOf(i+1, "sam", c.kind, c.change, c.has...)), ""
			if owner := s.thread(got).Owner; owner != "" {
				task, _, _ = strings.Cut(s.worker(owner).Task, "\n")
			}
			_, rule, _ := strings.Cut(got.GateReason, `"`)
			if rule, _, _ = strings.Cut(rule, `"`); rule != c.rule || task != c.task {
				t.Errorf("%s %+v on %q met the rule %q, with the task %q", c.kind, c.change, c.has, rule, task)
			}
		}
	})
}
