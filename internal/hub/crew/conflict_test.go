package crew

import (
	"context"
	"errors"
	"strings"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A merger is a runner that finds the same each time.
type merger struct {
	link.Runner
	found link.Conflict
	asked []link.ConflictRequest
}

func (m *merger) FindConflict(_ context.Context, req link.ConflictRequest) (link.Conflict, error) {
	m.asked = append(m.asked, req)
	return m.found, nil
}

func TestAConflictWakesItsWorkerOnceAndCountsAsARound(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		f, runner := hire(t, db), &merger{}
		at := record.Address{Channel: "host", To: "#1"}
		storetest.Exec(t, db, `UPDATE workers SET runner = 'box'`)
		pull := storetest.Must(t, db, func(tx *store.Tx) (record.Thread, error) {
			return store.CreateThread(tx, record.Thread{Key: "pull", Repo: "Acme/App", Base: "release"})
		})
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		must(f.try(func(tx *store.Tx, w record.Worker) error {
			return errors.Join(Own(tx, w, pull.ID), SetPull(tx, w.ID, Pull{ThreadID: pull.ID, ReplyTo: at}))
		}))
		report := func() (posted record.Trigger) {
			f.readMail()
			must(f.try(func(tx *store.Tx, w record.Worker) (err error) {
				posted, err = Finish(tx, w, Ending{State: record.WorkerDone, Text: "Done."})
				return err
			}))
			return posted
		}
		check := func(movedRepo string, wantAsked int, want record.WorkerState) {
			t.Helper()
			storetest.Write(t, db, func(tx *store.Tx) error { return RecheckPulls(tx, movedRepo) })
			must(findConflicts(t.Context(), db, "box", runner))
			if got := f.worker().State; len(runner.asked) != wantAsked || got != want {
				t.Fatalf("after %d checks it is %s, want %d and %s", len(runner.asked), got, wantAsked, want)
			}
		}
		check("acme/app", 0, record.WorkerWaiting)
		report()
		check("", 1, record.WorkerDone)
		runner.found = link.Conflict{Commit: "a", Base: "release", Files: "cart.go"}
		check("acme/other", 1, record.WorkerDone)
		check("acme/app", 2, record.WorkerQueued)
		told, err := store.Value[string](db.Read(t.Context()), `SELECT text FROM triggers WHERE kind = $1`, KindConflict)
		if !strings.Contains(told, "cart.go") || !strings.Contains(told, "Rebase on release") || runner.asked[0].Base != "release" {
			t.Errorf("it is told %q (%v), after %+v", told, err, runner.asked)
		}
		if posted := report(); posted.ThreadID != pull.ID || posted.ReplyTo != at {
			t.Errorf("it reports to %s at %+v", posted.ThreadID, posted.ReplyTo)
		}
		check("acme/app", 3, record.WorkerDone)
		for i, commit := range []string{"b", "c"} {
			runner.found.Commit = commit
			check("acme/app", 4+i, record.WorkerQueued)
			report()
		}
		runner.found.Commit = "d"
		check("acme/app", 6, record.WorkerBlocked)
		storetest.Exec(t, db, `UPDATE threads SET owner = ''`)
		check("acme/app", 6, record.WorkerBlocked)
	})
}
