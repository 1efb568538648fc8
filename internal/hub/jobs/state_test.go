package jobs

import (
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestAJobsStateComesFromItsRunnerAndNotFromWhatItPrints(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		id := storetest.Must(t, db, func(tx *store.Tx) (record.Job, error) {
			job, _, err := Start(tx, Request{Caller: "owner", Key: "one", Spec: link.JobSpec{Command: "true"}})
			return job, err
		}).ID
		says := func(status record.JobStatus, question *link.Question) func(*store.Tx) error {
			state := link.JobState{ID: id, Status: status, Progress: "waiting for the answer to question 1", Question: question}
			return func(tx *store.Tx) error { return advance(tx, state, 0, store.Packed{}) }
		}
		answer := func(question int) func(*store.Tx) error {
			return func(tx *store.Tx) error { return Answered(tx, id, question) }
		}
		first, second := &link.Question{Number: 1}, &link.Question{Number: 2}
		for _, step := range []struct {
			name string
			move func(*store.Tx) error
			want State
		}{
			{"started", func(*store.Tx) error { return nil }, Queued},
			{"sent", func(tx *store.Tx) error { _, _, err := send(tx, id, "local"); return err }, Sent},
			{"held for approval", says(record.JobQueued, nil), Sent},
			{"printing a question's words", says(record.JobRunning, nil), Running},
			{"asking", says(record.JobRunning, first), Asking},
			{"answered", answer(1), Running},
			{"reported late with that question", says(record.JobRunning, first), Running},
			{"asking another", says(record.JobRunning, second), Asking},
			{"answered the old one again", answer(1), Asking},
			{"withdrawing it", says(record.JobRunning, nil), Running},
			{"ended", says(record.JobDone, nil), Done},
			{"reported after its end", says(record.JobFailed, nil), Done},
		} {
			storetest.Write(t, db, step.move)
			if got, err := store.Value[State](db.Read(t.Context()), `SELECT `+stateColumn+` FROM jobs j`); got != step.want {
				t.Errorf("%s, it is %s, not %s (%v)", step.name, got, step.want, err)
			}
		}
		if told, err := store.Value[int](db.Read(t.Context()), `SELECT COUNT(*) FROM triggers WHERE kind = $1`, KindQuestion); told != 2 {
			t.Errorf("two questions made %d Triggers (%v)", told, err)
		}
	})
}
