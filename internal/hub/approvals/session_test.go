package approvals

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A fakeRunner lists what the test gives it, and records what it is told.
type fakeRunner struct {
	link.Remote
	d *fixture

	mu       sync.Mutex
	asks     []link.Ask
	leaks    []link.Leak
	receipts map[string]link.Receipt
	told     []string
	// lose is how many answers take effect and are not acknowledged.
	lose int
}

func (f *fakeRunner) change(do func()) {
	f.mu.Lock()
	do()
	f.mu.Unlock()
	f.d.db.Hint(Topic)
	f.d.db.Hint(store.EventsTopic)
}

func (f *fakeRunner) Asks(context.Context) ([]link.Ask, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.asks), nil
}

func (f *fakeRunner) Leaks(context.Context) ([]link.Leak, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.leaks), nil
}

func (f *fakeRunner) LoginsNeeded(context.Context) (map[string]bool, error) { return nil, nil }

func (f *fakeRunner) Answer(_ context.Context, answer link.Answer) (receipt link.Receipt, err error) {
	f.change(func() {
		f.asks = slices.DeleteFunc(f.asks, func(ask link.Ask) bool { return ask.Fingerprint == answer.Fingerprint })
		f.told, receipt = append(f.told, answer.Fingerprint+" "+string(answer.Scope)), f.receipts[answer.Fingerprint]
		if f.lose > 0 {
			f.lose, err = f.lose-1, link.ErrAway
		}
	})
	return receipt, err
}

func (f *fakeRunner) MarkOutside(_ context.Context, worker string) error {
	f.change(func() { f.told = append(f.told, "outside "+worker) })
	return nil
}

func (f *fakeRunner) HasReadOutside(context.Context, string) (bool, error) { return false, nil }

func (f *fakeRunner) Retire(_ context.Context, worker string) error {
	f.change(func() { f.told = append(f.told, "retire "+worker) })
	return nil
}

func (f *fakeRunner) timesTold(what string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(strings.Join(f.told, "\n"), what)
}

func (f *fakeRunner) connect() (disconnect func()) {
	return f.d.background(func(ctx context.Context) { Session(f.d.db).Run(ctx, link.Info{Name: "local"}, f) })
}

func TestAnswersReachTheRunnerThroughRestartsAndLosses(t *testing.T) {
	onBoth(t, func(d *fixture) {
		runner := &fakeRunner{d: d, lose: 1, receipts: map[string]link.Receipt{"late": {Late: true}, "gone": {Gone: true}}}
		names := []string{"late", "prompt", "gone", "denied", "withdrawn"}
		for _, name := range names {
			runner.asks = append(runner.asks, link.Ask{Fingerprint: name, Line: name, Kind: link.AskHost, Worker: d.worker.ID})
		}
		disconnect := runner.connect()
		d.await(func() bool { return len(d.questions(sam)) == len(names) })
		disconnect()

		asked := d.questions(sam)
		late, prompt, gone, denied, withdrawn := asked[0].ID, asked[1].ID, asked[2].ID, asked[3].ID, asked[4].ID
		d.mustAnswer(late, yes)
		d.mustAnswer(prompt, Verdict{Approve: true, Scope: link.ForWorker})
		d.mustAnswer(gone, yes)
		d.mustAnswer(denied, Verdict{})
		if woken := d.wakings(d.worker); woken != "" {
			d.Errorf("before the runner had the answers, the Worker was woken with %q", woken)
		}
		runner.asks = runner.asks[:4]
		runner.connect()
		d.await(func() bool { return strings.Contains(d.wakings(d.worker), late) })

		woken := d.wakings(d.worker)
		for phrase, want := range map[string]int{late + " was approved": 1, prompt: 0, gone + " expired": 1, denied + " was denied": 1, withdrawn + " expired": 1} {
			if strings.Count(woken, phrase) != want {
				d.Errorf("want %q %d times in:\n%s", phrase, want, woken)
			}
		}
		if runner.timesTold("late once") != 2 || runner.timesTold("prompt worker") != 1 || d.state(gone) != Expired || len(d.questions(sam)) > 0 {
			d.Errorf("the questions are %+v", d.questions(sam))
		}
	})
}

func TestAnAnswerWakesAWorkerThatNoEndOfAJobWill(t *testing.T) {
	onBoth(t, func(d *fixture) {
		d.write(func(tx *store.Tx) error {
			a := mailbox.Agent{ID: d.worker.ID, Role: mailbox.WorkerRole}
			if err := a.Advance(tx, "", 1, 0); err != nil {
				return err
			}
			_, err := a.Conclude(tx, false, "")
			return err
		})
		// A server asks, or a process in the background, and still waits when the answer comes.
		runner := &fakeRunner{d: d, asks: []link.Ask{{Fingerprint: "fonts", Line: "fonts", Kind: link.AskHost, Worker: d.worker.ID}}}
		runner.connect()
		d.await(func() bool { return len(d.questions(sam)) == 1 })
		d.mustAnswer(d.questions(sam)[0].ID, yes)
		d.await(func() bool { return d.texts(`SELECT id FROM triggers WHERE kind = $1`, crew.KindApproval) != "" })
		if woken := d.wakings(d.worker); !strings.Contains(woken, "do not ask again") {
			d.Errorf("the Worker was woken with %q", woken)
		}
	})
}

func TestARunnerCannotSpeakForAnothersWorker(t *testing.T) {
	onBoth(t, func(d *fixture) {
		d.must(d.db.Exec(d.Context(), `UPDATE workers SET runner = 'elsewhere'`))
		(&fakeRunner{d: d, asks: []link.Ask{{Fingerprint: "f", Kind: link.AskCredential, Worker: d.worker.ID}}}).connect()
		d.await(func() bool { return len(d.questions(sam)) == 1 })
		if a := d.questions(sam)[0]; a.WorkerID != "" || a.ThreadID == d.worker.ThreadID {
			d.Errorf("it is asked as %+v", a)
		}
	})
}

func TestTheRunnerLearnsOfMarksAndEnds(t *testing.T) {
	onBoth(t, func(d *fixture) {
		runner, blocked := &fakeRunner{d: d}, d.hire(record.Address{}, "")
		d.background(func(ctx context.Context) { crew.Session(d.db).Run(ctx, link.Info{Name: "local"}, runner) })
		d.finish(blocked, record.WorkerBlocked)
		d.write(func(tx *store.Tx) error { return crew.Mark(tx, d.worker.ID) })
		d.finish(d.worker, record.WorkerDone)
		d.await(func() bool {
			return runner.timesTold("retire "+d.worker.ID) == 1 && runner.timesTold("outside "+d.worker.ID) == 1
		})

		d.mustAnswer(d.request(d.worker, "resume", "").ID, yes)
		d.finish(d.worker, record.WorkerFailed)
		d.await(func() bool { return runner.timesTold("retire "+d.worker.ID) == 2 })
		if runner.timesTold(blocked.ID) > 0 || runner.timesTold("outside") != 1 {
			d.Error("a blocked Worker was retired, or a mark was sent twice")
		}
	})
}

func TestTheOwnerIsToldOnceOfEachKey(t *testing.T) {
	onBoth(t, func(d *fixture) {
		runner := &fakeRunner{d: d, leaks: []link.Leak{{Name: "STRIPE_KEY", Fingerprint: "1", Where: "the output of a job"}}}
		disconnect := runner.connect()
		d.await(func() bool { return strings.Contains(d.chat(), "STRIPE_KEY") })
		disconnect()
		runner.leaks = append(runner.leaks, link.Leak{Name: "GitHub token", Fingerprint: "2", Where: "a file"})
		runner.connect()
		d.await(func() bool { return strings.Contains(d.chat(), "GitHub token") })
		if chat := d.chat(); strings.Count(chat, "rotate it today") != 2 {
			d.Errorf("the chat has %q", chat)
		}
	})
}
