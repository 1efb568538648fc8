package intake_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestOnlyTrustedSendersReachAnAgent(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		first := s.submit(comment(pull(1, "sam"), "SAM"))
		s.expect(first, "wake router")
		w := s.start(first)
		s.expect(s.submit(comment(pull(1, "sam"), "sam")), "tell router, wake "+w.ID)
		stranger := s.submit(comment(pull(1, "sam"), "mallory"))
		s.expect(stranger, "")
		s.submit(comment(pull(1, "sam"), "mallory"))
		if alerts := s.alerts(); len(alerts) != 1 || !strings.Contains(alerts[0].Text, stranger.ID) || strings.Contains(alerts[0].Text, "mallory") {
			t.Errorf("the alerts are %+v", alerts)
		}
		// A handle counts on its own channel alone, and CI counts as its code's author.
		elsewhere := comment(pull(1, ""), "sam")
		elsewhere.Source = "gitlab"
		s.expect(s.submit(elsewhere), "")
		s.expect(s.submit(failure(pull(2, "mallory"), "sam")), "")
		if !s.start(s.submit(comment(pull(2, "mallory"), "sam"))).Outside {
			t.Error("a Worker on a stranger's code is not marked")
		}
		for i := range 20 {
			s.submit(comment(pull(1, "sam"), fmt.Sprint("stranger", i)))
		}
		if n := len(s.alerts()); n != 10 {
			t.Errorf("a flood made %d alerts", n)
		}
		s.Config.Now().Router.PassThrough = new(false)
		s.expect(s.submit(comment(pull(1, "sam"), "sam")), "wake router, tell "+w.ID)
	})
}

func TestOneFactWakesOnce(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		event := failure(pull(1, "sam"), "sam")
		event.Key, event.WakeKey = "job", "failure"
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { s.submit(event) })
		}
		all.Wait()
		if stored := s.thread(s.submit(event)).Triggers; stored != 1 {
			t.Errorf("one event was stored %d times", stored)
		}
		event.Key = "run"
		s.expect(s.submit(event), "")
		bare := event
		bare.Key, bare.WakeKey, bare.Text = "suite", "another failure", ""
		s.expect(s.submit(bare), "wake router")
		bare.Key, bare.Text = "its job", "The cause."
		s.expect(s.submit(bare), "tell router")

		moved := comment(pull(1, "sam"), "sam")
		moved.Thread.Head, moved.Thread.Moved = "bbbbbbb", true
		s.submit(moved)
		s.expect(s.submit(failure(pull(1, "sam"), "sam")), "tell router")
		s.expect(s.submit(failure(moved.Thread, "sam")), "wake router")
	})
}

func TestAStrangersPushTakesOurPullRequestAway(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		storetest.Write(t, s.DB, func(tx *store.Tx) error { _, err := s.Place(tx, "github", pull(1, intake.OwnAuthor)); return err })
		red := s.submit(failure(pull(1, ""), "anyone"))
		s.expect(red, "wake router")
		w := s.start(red)
		push := comment(pull(1, "mallory"), "mallory")
		push.Kind, push.Gate, push.StandDown = "pr_pushed", record.Tell, true
		if thread := s.thread(s.submit(push)); !thread.Outside || thread.Owner != "" || s.worker(w.ID).State != record.WorkerStopped {
			t.Errorf("the Thread is %+v, and its Worker %s", thread, s.worker(w.ID).State)
		}
		s.expect(s.submit(failure(pull(1, ""), "sam")), "")
	})
}

func TestOnlyAResultVouchesForACommit(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		commit := channel.Thread{Key: "github:acme/app@ccccccc", Title: "Commit", Repo: "acme/app", Head: "ccccccc", Ref: "ccccccc"}
		s.submit(channel.Event{Source: "github", Kind: "ci_progress", Thread: commit, Author: "(unknown)", Trust: channel.ByThread, Commit: commit.Head})
		if !s.thread(s.submit(comment(commit, "sam"))).Outside {
			t.Error("a comment vouched for the code")
		}
		commit.Branch, commit.Ref = "main", "refs/heads/main"
		red := failure(commit, "(unknown)")
		red.Trust = channel.Trusted
		if thread := s.thread(s.submit(red)); thread.Outside || !intake.Ours(thread) {
			t.Errorf("after a result on the default branch, the Thread is %+v", thread)
		}
	})
}

func TestPrivateThreadsHaveTheirOwnRouter(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		mail := func(author string, trust channel.Trust) record.Trigger {
			return s.submit(channel.Event{
				Source: "mail", Kind: record.KindMessage, Author: author, Trust: trust, Text: "Hello.", Gate: record.Wake,
				Thread: channel.Thread{Key: "mail:one", Private: true},
			})
		}
		own := mail("sam@team.example", channel.ByAuthor)
		s.expect(own, "wake router:sam")
		w := s.start(own)
		s.expect(s.finish(w.ID), "tell router:sam")
		for _, id := range []string{own.ID, own.ThreadID, w.ID} {
			if store.Check(s.read(), "sam", id) != nil || store.Check(s.read(), "ann", id) == nil || store.Check(s.read(), "", id) == nil {
				t.Errorf("%s is not for sam alone", id)
			}
		}
		for _, m := range []intake.Message{{Thread: own.ThreadID}, {Worker: w.ID}} {
			m.From, m.Text = "ann", "What did they ask?"
			if _, err := s.Send(t.Context(), m); !errors.Is(err, record.ErrNotFound) {
				t.Errorf("writing to %+v: %v", m, err)
			}
		}
		for _, other := range []record.Trigger{mail("sam@team.example", channel.Unproven), mail("eve@x.example", channel.ByAuthor)} {
			s.expect(other, "")
			if other.ThreadID == own.ThreadID || store.Check(s.read(), "ann", other.ID) != nil || store.Check(s.read(), "", other.ID) == nil {
				t.Errorf("%+v is not for the owner alone", other)
			}
		}
	})
}

func TestThreeAutomaticRoundsNeedAPerson(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		w := s.start(s.submit(failure(pull(1, "sam"), "sam")))
		for range crew.MaxRounds {
			if state := s.worker(w.ID).State; !state.Live() {
				t.Fatalf("too early, it is %s", state)
			}
			s.finish(w.ID)
			bot := comment(pull(1, "sam"), "sam")
			bot.Gate = record.Tell
			s.submit(bot)
			s.submit(comment(pull(1, "sam"), "mallory"))
			s.submit(failure(pull(1, "sam"), "sam"))
		}
		if state := s.worker(w.ID).State; state != record.WorkerBlocked {
			t.Fatalf("it is %s", state)
		}
		if s.submit(comment(pull(1, "sam"), "sam")); !s.worker(w.ID).State.Live() {
			t.Error("a person's word did not resume it")
		}
	})
}

func TestAWorkerSpeaksWhereItWasAsked(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		w := s.start(s.submit(channel.Event{
			Source: "slack", Kind: record.KindMessage, Author: "USAM", Gate: record.Wake, ReplyTo: "home", Thread: channel.Thread{Key: "slack:C1:1"},
		}))
		storetest.Write(t, s.DB, func(tx *store.Tx) error {
			thread := must(s.Place(tx, "github", pull(1, intake.OwnAuthor)))
			return errors.Join(crew.Own(tx, w, thread.ID), crew.SetPull(tx, w.ID, crew.Pull{
				ThreadID: thread.ID, URL: "the-url", ReplyTo: record.Address{Channel: "github", To: "closing"}, Commit: thread.Head,
			}))
		})
		sent := func(want string) {
			t.Helper()
			got := must(store.Column[string](s.read(), `SELECT address FROM outbox ORDER BY seq`))
			if err := s.DB.Exec(t.Context(), `DELETE FROM outbox`); err != nil || strings.Join(got, " ") != want {
				t.Errorf("sent to %q, want %q: %v", got, want, err)
			}
		}
		s.submit(comment(pull(1, ""), "sam"))
		s.finish(w.ID)
		sent("home github:acme/app#1")
		s.submit(failure(pull(1, ""), "sam"))
		s.finish(w.ID)
		sent("github:acme/app#1")

		elsewhere := s.submit(comment(pull(2, "sam"), "sam"))
		storetest.Write(t, s.DB, func(tx *store.Tx) error { return crew.Send(tx, must(crew.Get(tx, w.ID)), elsewhere, "") })
		s.finish(w.ID)
		sent("github:acme/app#2")

		green := failure(pull(1, ""), "sam")
		green.Kind, green.Gate = record.KindCIPassed, record.Tell
		s.submit(green)
		sent("")
		green.Green = true
		s.submit(green)
		s.submit(green)
		sent("closing")
	})
}
