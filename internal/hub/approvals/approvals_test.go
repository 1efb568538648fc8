package approvals

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestAnApprovalServesOneExactRequestOnce(t *testing.T) {
	onBoth(t, func(d *fixture) {
		a := d.request(d.worker, "push abc", "")
		if again := d.request(d.worker, "push abc", ""); again.ID != a.ID || d.use(d.worker, "push abc") {
			d.Fatalf("while pending, the request gave %+v or could be used", again)
		}
		if _, err := d.answer(reader, a.ID, yes); !errors.Is(err, record.ErrForbidden) {
			d.Errorf("someone who is no approver got %v", err)
		}
		for _, scope := range []link.Scope{link.Always, link.ForWorker, "forever"} {
			if _, err := d.answer(sam, a.ID, Verdict{Approve: true, Scope: scope}); !errors.Is(err, record.ErrInvalid) {
				d.Errorf("the scope %s gave %v", scope, err)
			}
		}
		d.mustAnswer(a.ID, yes)
		d.mustAnswer(a.ID, yes)
		if _, err := d.answer(sam, a.ID, Verdict{}); !errors.Is(err, record.ErrConflict) {
			d.Errorf("a change of mind gave %v", err)
		}
		if woken := d.wakings(d.worker); strings.Count(woken, "approved by sam") != 1 {
			d.Errorf("the Worker was woken with %q", woken)
		}
		if d.use(d.worker, "push abd") || d.use(d.hire(record.Address{}, ""), "push abc") {
			d.Error("it served another request or another Worker")
		}
		if d.request(d.worker, "push abc", "").State != Approved || !d.use(d.worker, "push abc") || d.use(d.worker, "push abc") {
			d.Error("it did not serve exactly once")
		}
		if next := d.request(d.worker, "push abc", ""); next.ID == a.ID || next.State != Pending {
			d.Errorf("once used, the request gave %+v", next)
		}
	})
}

func TestAnswersAndQuestionsExpire(t *testing.T) {
	onBoth(t, func(d *fixture) {
		approved, denied, ignored := d.request(d.worker, "a", ""), d.request(d.worker, "b", ""), d.request(d.worker, "c", "")
		d.mustAnswer(approved.ID, yes)
		d.mustAnswer(denied.ID, Verdict{})
		if d.request(d.worker, "b", "").State != Denied || d.use(d.worker, "b") || !strings.Contains(d.wakings(d.worker), "denied by sam") {
			d.Error("the denial does not stand, or the Worker was not told")
		}
		d.must(d.db.Exec(d.Context(), `UPDATE approvals SET expires = now_ms() - 1`))
		if _, err := d.answer(sam, ignored.ID, yes); !errors.Is(err, record.ErrConflict) || d.use(d.worker, "a") {
			d.Errorf("an old approval could be used, or an old question gave %v", err)
		}
		d.background(func(ctx context.Context) { Run(ctx, d.db, config.NewLive(&config.Config{}), "slack") })
		d.await(func() bool { return strings.Contains(d.wakings(d.worker), ignored.ID+" expired") })
		for _, what := range []string{"a", "b", "c"} {
			if afresh := d.request(d.worker, what, ""); afresh.State != Pending {
				d.Errorf("%s is %s, not asked afresh", what, afresh.State)
			}
		}

		forgotten := d.hire(record.Address{}, "")
		d.request(forgotten, "d", "")
		d.write(func(tx *store.Tx) error { return crew.Forget(tx, forgotten) })
		d.write(func(tx *store.Tx) error { return crew.Stop(tx, d.worker, "by the test") })
		d.await(func() bool { return len(d.questions(sam)) == 0 })
	})
}

func TestAnAnswerCoversWhatWasShownAndNothingLater(t *testing.T) {
	onBoth(t, func(d *fixture) {
		first, second := d.request(d.worker, "refund 1", "refunds"), d.request(d.worker, "refund 2", "refunds")
		third := d.request(d.worker, "refund 3", "refunds")
		d.request(d.worker, "delete", "deletions")
		d.request(d.hire(record.Address{}, ""), "refund 9", "refunds")
		shown := d.questions(sam)
		if len(shown) != 3 || shown[0].ID != third.ID || shown[0].Summary != "refund 1\nrefund 2\nrefund 3" {
			d.Fatalf("the questions are %+v", shown)
		}

		unseen := d.request(d.worker, "refund everything", "refunds")
		d.mustAnswer(second.ID, Verdict{Only: true})
		if answered := d.mustAnswer(third.ID, yes); answered.Summary != "refund 1\nrefund 3" {
			d.Errorf("the answer covered %q", answered.Summary)
		}
		got := fmt.Sprint(d.state(first.ID), d.state(second.ID), d.state(third.ID), d.state(unseen.ID))
		if got != fmt.Sprint(Approved, Denied, Approved, Pending) || len(d.questions(sam)) != 3 {
			d.Errorf("the states are %s, and the questions %+v", got, d.questions(sam))
		}
	})
}

func TestAFloodOfRequestsIsBundledAndBounded(t *testing.T) {
	onBoth(t, func(d *fixture) {
		ask := func(tx *store.Tx, i int) error {
			_, err := Request(tx, Ask{Worker: d.worker.ID, Fingerprint: fmt.Sprint(i), Summary: "one\nof many", Group: "like"})
			return err
		}
		d.write(func(tx *store.Tx) (err error) {
			for i := range MaxPending {
				err = errors.Join(err, ask(tx, i))
			}
			return err
		})
		if err := d.db.Write(d.Context(), func(tx *store.Tx) error { return ask(tx, -1) }); !errors.Is(err, record.ErrTooMany) {
			d.Errorf("one more gave %v", err)
		}
		d.background(func(ctx context.Context) { Run(ctx, d.db, config.NewLive(&config.Config{}), "slack") })
		d.await(func() bool { return strings.Count(d.chat(), "one of many") >= MaxPending })
		if asked := strings.Count(d.chat(), "These 10 requests"); asked != MaxPending/maxBundle || len(d.questions(sam)) != asked {
			d.Errorf("the chat has:\n%s", d.chat())
		}
	})
}

func TestAQuestionIsAskedWhereItIsSafeToShow(t *testing.T) {
	onBoth(t, func(d *fixture) {
		inSlack := d.request(d.hire(record.Address{Channel: "slack", To: "C1"}, ""), "slack-detail ````` @here", "")
		onGitHub := d.request(d.hire(record.Address{Channel: "github", To: "o/r#1"}, ""), "github-detail", "")
		private := d.request(d.hire(record.Address{}, "lee"), "private-detail", "")
		d.background(func(ctx context.Context) { Run(ctx, d.db, config.NewLive(&config.Config{}), "slack") })
		d.await(func() bool { return strings.Contains(d.chat(), private.ID) })

		sent := func(a Approval) string {
			return d.texts(`SELECT t.text FROM outbox o JOIN triggers t ON t.id = o.record_id WHERE o.approval = $1`, a.ID)
		}
		if text := sent(inSlack); !strings.Contains(text, "slack-detail") || strings.Count(text, "```") != 2 {
			d.Errorf("Slack is sent %q", text)
		}
		if text := sent(onGitHub); !strings.Contains(text, onGitHub.ID) || strings.Contains(text, "detail") {
			d.Errorf("GitHub is sent %q", text)
		}
		if chat := d.chat(); !strings.Contains(chat, "github-detail") || strings.Contains(chat, "private-detail") {
			d.Errorf("the general chat has %q", chat)
		}

		if _, err := Show(d.read(), reader, private.ID); !errors.Is(err, record.ErrNotFound) || len(d.questions(reader)) != 2 {
			d.Errorf("a bystander sees a private request (%v)", err)
		}
		if seen, err := Show(d.read(), sam, private.ID); err != nil || seen.Summary != "private-detail" || seen.ThreadID != "" {
			d.Errorf("an approver sees %+v (%v)", seen, err)
		}
	})
}

func TestAnAnswerResumesAWorkerThatHasReported(t *testing.T) {
	onBoth(t, func(d *fixture) {
		// More rounds than are allowed with no word from a person.
		for round := range crew.MaxRounds + 2 {
			a := d.request(d.worker, fmt.Sprint("push ", round), "")
			d.finish(d.worker, record.WorkerBlocked)
			d.mustAnswer(a.ID, yes)
			if w, err := crew.Get(d.read(), d.worker.ID); err != nil || w.State != record.WorkerQueued {
				d.Fatalf("in round %d the Worker is %s (%v)", round, w.State, err)
			}
		}
	})
}

func TestARoundFromThePullRequestIsAskedAboutThere(t *testing.T) {
	onBoth(t, func(d *fixture) {
		d.background(func(ctx context.Context) { Run(ctx, d.db, config.NewLive(&config.Config{}), "slack") })
		for home, want := range map[record.Address]string{
			{}:                               "o/r#2",
			{Channel: "github", To: "o/r#1"}: "o/r#2",
			{Channel: "slack", To: "C1"}:     "C1\no/r#2",
		} {
			w, pull := d.hire(home, ""), record.Address{Channel: "github", To: "o/r#2"}
			d.write(func(tx *store.Tx) error {
				thread, err := store.CreateThread(tx, record.Thread{Key: record.ThreadPrefix.New(), Repo: "o/r"})
				if err != nil {
					return err
				}
				review, err := store.AppendTrigger(tx, record.Trigger{ThreadID: thread.ID, Kind: record.KindMessage, Source: "github", ReplyTo: pull}, nil)
				return errors.Join(err, crew.SetPull(tx, w.ID, crew.Pull{ThreadID: thread.ID, ReplyTo: pull}), crew.Send(tx, w, review, ""),
					mailbox.Agent{ID: w.ID, Role: mailbox.WorkerRole}.Advance(tx, "", 2, 0))
			})
			a := d.request(w, "push-detail", "")
			d.await(func() bool { return strings.Contains(d.chat(), a.ID) })
			if got := d.texts(`SELECT address FROM outbox WHERE approval = $1 ORDER BY seq`, a.ID); got != want {
				d.Errorf("for a Worker from %v it is asked at %q, want %q", home, got, want)
			}
			if text := d.texts(`SELECT t.text FROM outbox o JOIN triggers t ON t.id = o.record_id WHERE o.channel = 'github'`); strings.Contains(text, "detail") {
				d.Errorf("GitHub is sent %q", text)
			}
		}
	})
}
