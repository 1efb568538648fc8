package crew

import (
	"errors"
	"slices"
	"testing"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A fixture is a Worker that has read the message it was started for.
type fixture struct {
	*testing.T
	db *store.DB
	id string
}

func hire(t *testing.T, db *store.DB) fixture {
	origin := storetest.Append(t, db, record.Trigger{Kind: record.KindMessage})
	w := storetest.Must(t, db, func(tx *store.Tx) (record.Worker, error) {
		w, _, err := Start(tx, Order{Origin: origin, Task: "Work."})
		return w, err
	})
	f := fixture{t, db, w.ID}
	f.readMail()
	return f
}

func (f fixture) worker() record.Worker {
	w, err := Get(f.db.Read(f.Context()), f.id)
	if err != nil {
		f.Fatal(err)
	}
	return w
}

func (f fixture) status(id string) mailbox.Status {
	return storetest.Must(f, f.db, func(tx *store.Tx) (mailbox.Status, error) { return mailbox.StatusOf(tx, id) })
}

func (f fixture) readMail() {
	s := f.status(f.id)
	storetest.Must(f, f.db, func(tx *store.Tx) (bool, error) {
		if err := s.Advance(tx, "", s.LastSeq, 0); err != nil {
			return false, err
		}
		return s.Conclude(tx, false, "")
	})
}

func (f fixture) try(move func(*store.Tx, record.Worker) error) error {
	w := f.worker()
	return f.db.Write(f.Context(), func(tx *store.Tx) error { return move(tx, w) })
}

func (f fixture) do(move func(*store.Tx, record.Worker) error) {
	f.Helper()
	if err := f.try(move); err != nil {
		f.Fatal(err)
	}
}

func finish(state record.WorkerState) func(*store.Tx, record.Worker) error {
	return func(tx *store.Tx, w record.Worker) error {
		_, err := Finish(tx, w, Ending{State: state, Text: "Over."})
		return err
	}
}

func send(t record.Trigger) func(*store.Tx, record.Worker) error {
	return func(tx *store.Tx, w record.Worker) (err error) {
		t.ThreadID = w.ThreadID
		if t.Kind == KindReminder {
			t.Author = w.ID
		}
		if t, err = store.AppendTrigger(tx, t, nil); err != nil {
			return err
		}
		if t.Gate == record.Tell {
			return mailbox.Deliver(tx, w.ID, t, false, "")
		}
		return Send(tx, w, t, "")
	}
}

func stopIt(tx *store.Tx, w record.Worker) error  { return Stop(tx, w, "by a test") }
func pauseIt(tx *store.Tx, w record.Worker) error { return Pause(tx, w, "by a test") }

func startJob(tx *store.Tx, w record.Worker) error {
	_, _, err := jobs.Start(tx, jobs.Request{Caller: w.ID, Key: "k", ThreadID: w.ThreadID, Spec: link.JobSpec{Worker: w.ID, Command: "make"}})
	return err
}

func TestWhichMovesEachStateAllows(t *testing.T) {
	const refused = ""
	type moves = map[string]func(*store.Tx, record.Worker) error
	reach := moves{
		"waiting": startJob, "paused": pauseIt, "stopped": stopIt,
		"done": finish(record.WorkerDone), "blocked": finish(record.WorkerBlocked), "failed": finish(record.WorkerFailed),
	}
	move := moves{"write": send(record.Trigger{Kind: record.KindMessage}), "stop": stopIt, "pause": pauseIt, "resume": Resume}
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		for from, after := range map[string]map[string]record.WorkerState{
			"waiting": {"write": "queued", "stop": "stopped", "pause": "paused", "resume": refused},
			"paused":  {"write": "paused", "stop": "stopped", "pause": "paused", "resume": "waiting"},
			"blocked": {"write": "queued", "stop": "stopped", "pause": refused, "resume": refused},
			"done":    {"write": "queued", "stop": refused, "pause": refused, "resume": refused},
			"failed":  {"write": refused, "stop": refused, "pause": refused, "resume": refused},
			"stopped": {"write": refused, "stop": refused, "pause": refused, "resume": refused},
		} {
			for name, want := range after {
				f := hire(t, db)
				f.do(reach[from])
				err := f.try(move[name])
				if got := f.worker().State; want == refused && (!errors.Is(err, record.ErrConflict) || string(got) != from) || want != refused && got != want {
					t.Errorf("%s on a Worker that is %s gives %s (%v), want %q", name, from, got, err, want)
				}
			}
		}
	})
}

func TestOnlyABlockedWorkerKeepsItsJobsAndOnlyAFinalOneLosesItsThread(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		for _, state := range []record.WorkerState{record.WorkerDone, record.WorkerBlocked, record.WorkerFailed} {
			f := hire(t, db)
			f.do(startJob)
			f.do(finish(state))
			live, err := jobs.LiveOf(db.Read(t.Context()), f.id)
			thread, threadErr := store.Thread(db.Read(t.Context()), f.worker().ThreadID)
			if (len(live) > 0) != (state == record.WorkerBlocked) || (thread.Owner == "") != state.Final() || f.worker().State != state {
				t.Errorf("%s leaves %d jobs and the owner %q (%v)", state, len(live), thread.Owner, errors.Join(err, threadErr))
			}
		}
	})
}

func TestWhatComesDuringAReportIsNotLost(t *testing.T) {
	const resumes, kept, toRouter = "resumes it", "is kept for it", "goes to the Router"
	own := func(kind record.Kind, gate record.Gate) func(*store.Tx, record.Worker) error {
		return send(record.Trigger{Kind: kind, Source: outbox.Source, Gate: gate})
	}
	stoppedJob := func(tx *store.Tx, w record.Worker) error {
		if err := startJob(tx, w); err != nil {
			return err
		}
		_, err := jobs.StopWithin(tx, w.ID)
		return err
	}
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		for name, c := range map[string]struct {
			comes         func(*store.Tx, record.Worker) error
			blocked, done string
		}{
			"an approval":                 {own(KindApproval, record.Wake), resumes, resumes},
			"an approval that a job took": {own(KindApproval, record.Tell), resumes, kept},
			"a job's end":                 {own(record.KindJobFailed, record.Wake), resumes, kept},
			"a job's question":            {own(jobs.KindQuestion, record.Wake), resumes, kept},
			"the end of a stopped job":    {stoppedJob, kept, kept},
			"a notice":                    {own(record.KindNotice, record.Wake), kept, kept},
			"its reminder":                {send(record.Trigger{Kind: KindReminder}), resumes, resumes},
			"a person's message":          {send(record.Trigger{Kind: record.KindMessage}), toRouter, toRouter},
		} {
			for state, want := range map[record.WorkerState]string{record.WorkerBlocked: c.blocked, record.WorkerDone: c.done} {
				f, routerBefore := hire(t, db), fixture{t, db, ""}.status(mailbox.RouterID("")).WakeSeq
				f.do(c.comes)
				f.do(finish(state))
				status := f.status(f.id)
				folds, _, err := mailbox.Folds(db.Read(t.Context()), status, status.LastSeq, 10)
				var got []string
				for outcome, holds := range map[string]bool{
					resumes: f.worker().State == record.WorkerQueued, kept: len(folds) > 0, toRouter: f.status(mailbox.RouterID("")).WakeSeq > routerBefore,
				} {
					if holds {
						got = append(got, outcome)
					}
				}
				if !slices.Equal(got, []string{want}) {
					t.Errorf("%s, during a report of %s: %q, want %q (%v)", name, state, got, want, err)
				}
			}
		}
	})
}

func TestAResumedWorkerGetsAllThatCameInAnyOrder(t *testing.T) {
	message, reminder := record.Trigger{Kind: record.KindMessage}, record.Trigger{Kind: KindReminder}
	jobEnd := record.Trigger{Kind: record.KindJobDone, Source: outbox.Source}
	db := storetest.Open(t)
	for _, came := range [][]record.Trigger{{message, jobEnd}, {jobEnd, message}, {reminder, reminder}} {
		f := hire(t, db)
		f.do(send(came[0]))
		f.do(send(came[1]))
		f.do(finish(record.WorkerBlocked))
		unread, err := mailbox.Unread(db.Read(t.Context()), f.status(f.id), 10)
		if len(unread) != 2 || f.worker().State != record.WorkerQueued || f.status(mailbox.RouterID("")).HasMail() {
			t.Errorf("after %s and %s, it is %s with %d unread (%v)", came[0].Kind, came[1].Kind, f.worker().State, len(unread), err)
		}
	}
}

func TestAnOldApprovalDoesNotEndTheWaitForAPerson(t *testing.T) {
	f := hire(t, storetest.Open(t))
	f.do(send(record.Trigger{Kind: KindApproval, Source: outbox.Source, Gate: record.Tell}))
	f.do(finish(record.WorkerDone))
	onItsPull := storetest.Append(t, f.db, record.Trigger{Kind: record.KindCIFailed})
	f.do(func(tx *store.Tx, w record.Worker) error { return holdForPerson(tx, w, onItsPull) })
	if got := f.worker().State; got != record.WorkerBlocked {
		t.Errorf("it is %s", got)
	}
}

func TestWorkWithNoPersonStopsAfterThreeRounds(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		f := hire(t, db)
		for range MaxRounds {
			f.do(finish(record.WorkerDone))
			if f.do(send(record.Trigger{Kind: record.KindCIFailed})); f.worker().State != record.WorkerQueued {
				t.Fatalf("an early round leaves it %s", f.worker().State)
			}
			f.readMail()
		}
		// Nor does news that comes during each report keep it going.
		f.do(send(record.Trigger{Kind: record.KindJobDone, Source: outbox.Source}))
		f.do(finish(record.WorkerBlocked))
		f.do(send(record.Trigger{Kind: record.KindCIFailed}))
		if got := f.worker().State; got != record.WorkerBlocked {
			t.Errorf("after the last round it is %s", got)
		}
	})
}

func TestAWorkerThatOnlyWaitsSaysThatItsRunnerIsAway(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		f := hire(t, db)
		f.do(func(tx *store.Tx, w record.Worker) error {
			return SetCheckout(tx, w.ID, "laptop", link.Checkout{Workspace: "app"})
		})
		if problem := f.worker().Problem; problem != "" {
			t.Errorf("with no job, its problem is %q", problem)
		}
		f.do(startJob)
		if problem := f.worker().Problem; problem != `waiting for the runner "laptop", which is away` {
			t.Errorf("with a job, its problem is %q", problem)
		}
	})
}
