package mailbox

import (
	"errors"
	"testing"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// A fixture is a store with one Worker's mailbox.
type fixture struct {
	*testing.T
	db *store.DB
	id string
}

func onBoth(t *testing.T, test func(fixture)) {
	storetest.Both(t, func(t *testing.T, db *store.DB) { test(fixture{t, db, ""}.another()) })
}

func (f fixture) another() fixture {
	f.id = record.WorkerPrefix.New()
	f.write(func(tx *store.Tx) error { return Open(tx, f.id, WorkerRole, "") })
	return f
}

func (f fixture) write(change func(*store.Tx) error) {
	f.Helper()
	storetest.Write(f, f.db, change)
}

func (f fixture) deliver(kind record.Kind, wake bool) record.Trigger {
	t := storetest.Append(f, f.db, record.Trigger{Kind: kind})
	f.write(func(tx *store.Tx) error { return Deliver(tx, f.id, t, wake, "") })
	return t
}

func (f fixture) is(want State, when string) Status {
	f.Helper()
	status, err := StatusOf(f.db.Read(f.Context()), f.id)
	if err != nil || status.State != want {
		f.Fatalf("%s, the agent is %s, not %s (%v)", when, status.State, want, err)
	}
	return status
}

func (f fixture) claim(seen Agent, maxWorkers int) (held Agent, won bool) {
	f.write(func(tx *store.Tx) (err error) {
		held, won, err = seen.Claim(tx, maxWorkers)
		return err
	})
	return held, won
}

func (f fixture) run() Agent {
	f.Helper()
	held, _ := f.claim(f.is(Queued, "before a claim").Agent, 10)
	f.is(Running, "once claimed")
	return held
}

// step reads the mailbox up to a position, and concludes.
func (f fixture) step(a Agent, upTo int64, goOn bool) (idle bool) {
	return storetest.Must(f, f.db, func(tx *store.Tx) (bool, error) {
		if err := a.Advance(tx, "cnv_one", upTo, 0); err != nil {
			return false, err
		}
		return a.Conclude(tx, goOn, "")
	})
}

func TestAnAgentRunsUntilItHasReadAllThatWakes(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.deliver(record.KindNotice, false)
		f.is(Idle, "with mail that only tells")
		f.deliver(record.KindMessage, true)
		a := f.run()
		f.deliver(record.KindMessage, true)
		if f.step(a, 2, false) || f.step(a, 3, true) {
			f.Error("it went idle with mail unread, or in the middle of its turn")
		}
		if !f.step(a, 3, false) {
			f.Error("it goes on with nothing to do")
		}
		f.is(Idle, "after its turn")
	})
}

func TestOneHolderRunsAnAgentAndOnlySoManyWorkersRun(t *testing.T) {
	onBoth(t, func(f fixture) {
		other := f.another()
		f.deliver(record.KindMessage, true)
		other.deliver(record.KindMessage, true)
		seen := f.is(Queued, "with mail").Agent
		held := f.run()
		if _, won := f.claim(seen, 10); won {
			f.Error("a second hub claimed it too")
		}
		if _, won := f.claim(other.is(Queued, "with mail").Agent, 1); won {
			f.Error("two Workers run in one slot")
		}
		f.write(InterruptAll)
		f.is(Queued, "once interrupted")
		if err := f.db.Write(f.Context(), held.Guard); !errors.Is(err, ErrLost) {
			f.Errorf("its old holder can still write: %v", err)
		}
	})
}

func TestTheReasonSaysWhetherAnAgentWaitsOrIsPaused(t *testing.T) {
	onBoth(t, func(f fixture) {
		for reason, want := range map[Reason]State{
			"": Queued, ForRunner: Waiting, ForDisk: Waiting, AtPause: Paused, AtWorkerCap: Paused, AtDayCap: Paused, AtTotalCap: Paused,
		} {
			f := f.another()
			f.deliver(record.KindMessage, true)
			a := f.run()
			f.write(func(tx *store.Tx) error {
				return a.LetGo(tx, Retry{Reason: reason, Problem: "paused: so it says", In: time.Hour})
			})
			f.is(want, "let go for "+string(reason))
			f.write(func(tx *store.Tx) error { return ResumeAll(tx, reason) })
			f.is(Queued, "resumed from "+string(reason))
		}
	})
}

func TestHasteningEndsOnlyTheWaitForThatThing(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.deliver(record.KindMessage, true)
		a := f.run()
		f.write(func(tx *store.Tx) error { return a.LetGo(tx, Retry{Reason: ForRunner, In: time.Hour, Tried: 1}) })
		for _, reason := range []Reason{ForProvider, ForRunner} {
			f.write(func(tx *store.Tx) error { return Hasten(tx, reason) })
			if all, err := Candidates(f.db.Read(f.Context())); err != nil || (all[0].ReadyIn <= 0) != (reason == ForRunner) {
				f.Errorf("after hastening %q: %+v, %v", reason, all, err)
			}
		}
	})
}

func TestADisabledAgentKeepsItsMail(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.write(func(tx *store.Tx) error { return Disable(tx, f.id, "by a test") })
		f.deliver(record.KindMessage, true)
		if _, won := f.claim(f.is(Paused, "once disabled").Agent, 10); won {
			f.Error("it was claimed")
		}
		f.write(func(tx *store.Tx) error { return Resume(tx, f.id) })
		f.run()
	})
}

func TestDrainingLeavesWhatOnlyTells(t *testing.T) {
	onBoth(t, func(f fixture) {
		told, waking, special := f.deliver(record.KindNotice, false), f.deliver(record.KindMessage, true), f.deliver("special", false)
		taken := storetest.Must(f, f.db, func(tx *store.Tx) ([]Entry, error) { return Drain(tx, f.id, "special") })
		if len(taken) != 2 || taken[0].ID != waking.ID || taken[1].ID != special.ID {
			f.Errorf("it took %+v", taken)
		}
		status := f.is(Idle, "once drained")
		if folds, _, err := Folds(f.db.Read(f.Context()), status, status.LastSeq, 10); len(folds) != 1 || folds[0].Latest.ID != told.ID {
			f.Errorf("it left %+v (%v)", folds, err)
		}
	})
}

func TestALaterEventHidesNoReport(t *testing.T) {
	onBoth(t, func(f fixture) {
		report := f.deliver(record.KindReport, false)
		for range 2 {
			later := storetest.Append(f, f.db, record.Trigger{ThreadID: report.ThreadID, Kind: record.KindNotice})
			f.write(func(tx *store.Tx) error { return Deliver(tx, f.id, later, false, "") })
		}
		status := f.is(Idle, "with nothing that wakes")
		folds, _, err := Folds(f.db.Read(f.Context()), status, status.LastSeq, 10)
		if len(folds) != 2 || folds[0].Count != 2 || folds[1].Latest.ID != report.ID {
			f.Errorf("the folds are %+v (%v)", folds, err)
		}
	})
}
