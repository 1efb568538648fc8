package jobs

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestEachJobRunsAndEndsOnceOverALossyLink(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		runner := newFakeRunner(db)
		remote := lossy(runner, 0.25)
		disconnect := connect(t, db, remote, 3)
		var ids []string
		for range 9 {
			ids = append(ids, startJob(t, db, Request{CallbackURL: "http://127.0.0.1/never-sent"}))
		}
		long := strings.Repeat("a line of output\n", link.MaxRead/8)
		for i, id := range ids {
			runner.awaitRun(t, id)
			switch i % 3 {
			case 0:
				stopJob(t, db, id)
			case 1:
				disconnect()
				disconnect = connect(t, db, remote, 3)
				fallthrough
			default:
				runner.end(id, "", long)
			}
		}
		for i, id := range ids {
			reason, want := record.JobReason(""), "output\n"+long
			if i%3 == 0 {
				reason, want = record.ReasonCancelled, "output\n"
			}
			output, err := io.ReadAll(Log(db.Read(t.Context()), awaitEnd(t, db, id, reason)))
			if must(t, err); string(output) != want {
				t.Errorf("job %d has %d bytes of output, want %d", i, len(output), len(want))
			}
		}
		runner.await(t, func() bool { return len(runner.released) == len(ids) })
		callbacks, err := store.Value[int](db.Read(t.Context()), `SELECT COUNT(*) FROM outbox`)
		if must(t, err); callbacks != len(ids) {
			t.Errorf("%d callbacks are queued for %d jobs", callbacks, len(ids))
		}
		kept, err := store.Exists(db.Read(t.Context()), `SELECT 1 FROM jobs WHERE spec <> '' OR callback_url <> ''`)
		if must(t, err); kept {
			t.Error("an ended job keeps its verbatim command or its callback URL")
		}
	})
}

func TestAJobInTroubleHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		runner := newFakeRunner(db)
		hanging, unreadable, refused := startJob(t, db, Request{}), startJob(t, db, Request{}), startJob(t, db, Request{})
		runner.before = func(ctx context.Context, method, id string) error {
			switch {
			case id == hanging:
				<-ctx.Done()
				return link.ErrAway
			case id == unreadable && method == "ReadJob", id == refused:
				return errors.New("the disk is broken")
			}
			return nil
		}
		connect(t, db, runner, 2)
		runner.awaitRun(t, unreadable)
		quick := startJob(t, db, Request{Quick: true})
		runner.awaitRun(t, quick)
		runner.end(quick, "", "")
		awaitEnd(t, db, quick, "")

		runner.end(unreadable, "", "")
		if job := awaitEnd(t, db, unreadable, ""); !strings.Contains(job.Summary, "output was lost") {
			t.Errorf("the summary is %q", job.Summary)
		}
		if job := awaitEnd(t, db, refused, record.ReasonExit); !strings.Contains(job.Summary, "could not start: the disk is broken") {
			t.Errorf("the summary is %q", job.Summary)
		}
	})
}

func TestAJobThatWaitsForApprovalTakesNoSlot(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		runner := newFakeRunner(db)
		held := startJob(t, db, Request{Spec: link.JobSpec{Name: "deploy"}})
		connect(t, db, runner, 1)
		runner.awaitRun(t, startJob(t, db, Request{}))
		stopJob(t, db, held)
		if job := awaitEnd(t, db, held, record.ReasonCancelled); job.Started != nil {
			t.Errorf("it is said to have started at %s", job.Started)
		}
	})
}

func TestWhatACutLinkLeftHalfDoneIsMended(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		runner := newFakeRunner(db)
		unsent, barred, overtaken, finished, lost := startJob(t, db, Request{}), startJob(t, db, Request{}),
			startJob(t, db, Request{}), startJob(t, db, Request{}), startJob(t, db, Request{})
		must(t, db.Exec(t.Context(), `UPDATE jobs SET dispatched = TRUE, runner = 'local'`))
		must(t, db.Exec(t.Context(), `UPDATE jobs SET status = 'running' WHERE id = $1`, lost))
		for _, id := range []string{barred, overtaken, finished} {
			stopJob(t, db, id)
		}
		runner.end(finished, "", "")
		runner.end("job_ofanotherhub", "", "")
		runner.before = func(_ context.Context, method, id string) error {
			if method == "StopJob" && id == overtaken {
				// A start that was still on its way arrives just before the stop.
				runner.end(id, "", "it ran")
			}
			return nil
		}
		connect(t, db, runner, 8)

		runner.awaitRun(t, unsent)
		awaitEnd(t, db, barred, record.ReasonCancelled)
		awaitEnd(t, db, overtaken, "")
		awaitEnd(t, db, finished, "")
		awaitEnd(t, db, lost, record.ReasonInterrupted)
		runner.await(t, func() bool { return len(runner.released) >= 3 })
		runner.change(func() {
			if runner.runs[lost]+runner.runs[barred] > 0 || runner.released["job_ofanotherhub"] {
				t.Errorf("the runner ran %v and released %v", runner.runs, runner.released)
			}
		})
	})
}

func TestAJobThatEndedHereIsNotLeftRunningThere(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		runner := newFakeRunner(db)
		id := startJob(t, db, Request{})
		stopJob(t, db, id)
		must(t, runner.StartJob(t.Context(), link.JobSpec{ID: id}))
		connect(t, db, runner, 1)
		runner.await(t, func() bool { return runner.released[id] })
		awaitEnd(t, db, id, record.ReasonCancelled)
	})
}
