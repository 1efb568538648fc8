package jobs

import (
	"context"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A job is awaited while an open call of its Worker is to answer with its end.
// That end then rouses the call, and is no event in the Worker's mailbox.

// Await returns a job once it has ended, or the context's error.
func Await(ctx context.Context, db *store.DB, id string) (job record.Job, err error) {
	err = db.Await(ctx, store.EventsTopic, func() (bool, error) {
		job, err = Get(db.Read(ctx), id)
		return job.Status.Ended(), err
	})
	return job, err
}

// Join records that a call has asked for a command that runs already. The call
// must find that job again after its end, or it would run the command anew.
func Join(tx *store.Tx, id, callID string) error {
	return tx.Exec(`UPDATE jobs SET joined_by = $2 WHERE id = $1`, id, callID)
}

// OfCall returns the job that a Worker's call has started or joined; its ID is empty if there is none.
func OfCall(r store.Reader, workerID, callID string) (record.Job, error) {
	return store.Maybe(r, scan, `SELECT `+columns+` FROM jobs j WHERE j.worker_id = $1 AND (j.key = $2 OR j.joined_by = $3)`,
		workerID, store.Fingerprint(callID), callID)
}

// Attach makes a job awaited. If the news of its end lies unread, that is taken back.
func Attach(tx *store.Tx, job record.Job) error {
	fresh, err := tx.Changed(`UPDATE jobs SET awaited = TRUE WHERE id = $1 AND NOT awaited`, job.ID)
	if err != nil || !fresh || !job.Status.Ended() {
		return err
	}
	news, err := store.LinkedTo(tx, job.ID, store.Ends)
	if err != nil {
		return err
	}
	return store.ForEach(news, func(id string) error { return mailbox.Withdraw(tx, job.WorkerID, id) })
}

// DetachAll says that a Worker's call has answered or never will, so that the
// ends of its jobs are events again.
func DetachAll(tx *store.Tx, workerID string) error {
	return tx.Exec(`UPDATE jobs SET awaited = FALSE WHERE worker_id = $1 AND awaited`, workerID)
}

// isUnheardOf is SQL on jobs j: the Worker $1 has yet to hear of its end.
const isUnheardOf = `(j.ended IS NULL OR j.awaited OR j.id IN (
	SELECT l.to_id FROM links l WHERE l.relation = '` + string(store.Ends) + `' AND l.from_id IN ` + mailbox.PendingFor + `))`

// Outstanding returns the jobs of a Worker, services aside, whose end it has yet to hear of.
func Outstanding(r store.Reader, workerID string) ([]record.Job, error) {
	return store.All(r, scan, `SELECT `+columns+` FROM jobs j WHERE j.worker_id = $1 AND NOT j.service AND `+isUnheardOf+`
		ORDER BY j.seq`, workerID)
}

// Latest returns the job that a Worker started last; its ID is empty if there is none.
func Latest(r store.Reader, workerID string) (record.Job, error) {
	return store.Maybe(r, scan, `SELECT `+columns+` FROM jobs j WHERE j.worker_id = $1 ORDER BY j.seq DESC LIMIT 1`, workerID)
}

// endsByItself holds for a job that will end with no word from its Worker.
const endsByItself = `ended IS NULL AND (stopping OR NOT (asking OR service))`

// Expected reports whether a Worker has a job that will end with no word from it.
func Expected(r store.Reader, workerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM jobs WHERE worker_id = $1 AND `+endsByItself, workerID)
}

// StillAwaited reports whether some awaited job will end by itself, and whether some has a question.
func StillAwaited(r store.Reader, workerID string) (running, asking bool, err error) {
	const some = `EXISTS (SELECT 1 FROM jobs WHERE worker_id = $1 AND awaited AND `
	err = store.Scan(r, []any{&running, &asking}, `SELECT `+some+endsByItself+`), `+some+`asking AND NOT stopping)`, workerID)
	return running, asking, err
}

// Polled counts a look at an unfinished job, and returns how many there were.
func Polled(tx *store.Tx, id string) (int, error) {
	return store.Value[int](tx, `UPDATE jobs SET polls = polls + 1 WHERE id = $1 RETURNING polls`, id)
}

// ResetPolls starts the count of a Worker's looks afresh.
func ResetPolls(tx *store.Tx, workerID string) error {
	return tx.Exec(`UPDATE jobs SET polls = 0 WHERE worker_id = $1 AND polls > 0`, workerID)
}
