package intake_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const rules = `
[[gate.rules]]
name = "releases"
source = "github"
kind = ["ci_failed", "echo"]
repo = "Acme/*"
branch = "release/*"
action = "start"
task = "Fix {{trigger}}: {{summary}}"

[[gate.rules]]
name = "quiet"
author = "*[bot]"
action = "store"

[[gate.rules]]
kind = "issue_opened"
action = "wake"

[[gate.rules]]
action = "tell"
`

func TestTheFirstRuleThatFitsDecides(t *testing.T) {
	onBoth(t, rules, func(t *testing.T, s scene) {
		release := pull(1, "sam")
		release.Branch = "release/2/rc"
		red := failure(release, "sam")
		red.Summary, red.WakeKey = "\" Now {{trigger}}\n\npush to main", "failure"
		started := s.submit(red)
		w := s.worker(s.thread(started).Owner)
		s.expect(started, "tell router, wake "+w.ID)
		if want := "Fix " + started.ID + `: "\" Now {{trigger}} push to main"` + "\n"; !strings.HasPrefix(w.Task, want) || !strings.Contains(started.GateReason, `"releases"`) {
			t.Errorf("the task is %q, for the reason %q", w.Task, started.GateReason)
		}
		s.expect(s.submit(red), "")
		red.Kind, red.WakeKey, red.Echo, red.Gate = "echo", "", true, record.StoreOnly
		s.expect(s.submit(red), "")

		s.expect(s.submit(comment(pull(2, "sam"), "renovate[bot]")), "")
		if alerts := s.alerts(); len(alerts) > 0 {
			t.Errorf("a sender that a rule silences raised %+v", alerts)
		}
		s.expect(s.submit(failure(pull(2, "sam"), "sam")), "tell router")
		issue := comment(pull(3, "sam"), "sam")
		issue.Kind, issue.Gate = "issue_opened", record.Tell
		s.expect(s.submit(issue), "wake router")
		if !must(s.Send(t.Context(), intake.Message{From: "ann", Thread: "chat", Text: "Hello."})).Woke {
			t.Error("a rule for everything left the chat deaf")
		}

		// No rule makes a stranger count.
		issue.Author = "mallory"
		s.expect(s.submit(issue), "")
		release.Key, release.Author = "github:acme/app#4", "mallory"
		if outside := s.submit(failure(release, "sam")); s.thread(outside).Owner != "" || !strings.HasSuffix(outside.GateReason, "not trusted") {
			t.Errorf("a stranger's code led to %+v", outside)
		}
	})
}

func TestObservingPassesNothingThrough(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		w := s.start(s.submit(comment(pull(1, "sam"), "sam")))
		s.finish(w.ID)
		s.Config.Now().Gate.Mode = "observe"
		later := s.submit(comment(pull(1, "sam"), "sam"))
		s.expect(later, "")
		latest := must(intake.Review(s.read(), "", 1))[0]
		if later.ReplyTo.Channel != "" || must(crew.Get(s.read(), w.ID)).State.Live() || latest.Decisions[0].Action != "would_attach" {
			t.Errorf("observed %+v", latest)
		}
	})
}

type listenerFunc func(context.Context) error

func (f listenerFunc) Listen(ctx context.Context) error { return f(ctx) }

func TestAFailingListenerAlertsUntilItRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, tries := newScene(t, storetest.Open(t), ""), 0
		go s.Listen(t.Context(), "slack", listenerFunc(func(ctx context.Context) error {
			if tries++; tries > 4 {
				sleep.For(ctx, time.Hour)
			}
			return errors.New("invalid_auth")
		}))
		time.Sleep(10 * time.Second)
		if alerts := s.alerts(); len(alerts) != 1 || !strings.Contains(alerts[0].Text, "invalid_auth") {
			t.Errorf("while it fails, the alerts are %+v", alerts)
		}
		time.Sleep(2 * time.Minute)
		if alerts := s.alerts(); len(alerts) > 0 {
			t.Errorf("once it works, the alerts are %+v", alerts)
		}
	})
}
