package crew

import (
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// WorkingFor returns the Workers that are at work or blocked, and are a record or were started for it, in it or by it.
// A part comes before its parent, whose stop would take it along.
func WorkingFor(r store.Reader, id string) ([]record.Worker, error) {
	return where(r, `$1 IN (w.id, w.origin, w.thread_id, w.parent, w.root) AND w.outcome IN ('', 'blocked') ORDER BY w.seq DESC`, id)
}

// Forget empties a Worker, which is stopped from then on.
func Forget(tx *store.Tx, w record.Worker) error {
	err := tx.Exec(`UPDATE workers SET forgotten = TRUE, outcome = 'stopped', task = '', checkout = '', branch = '',
		reply_channel = '', reply_to = '', start_from = '', has_changes = FALSE, plan = '' WHERE id = $1`, w.ID)
	if err != nil {
		return err
	}
	if err := retire(tx, w.ID); err != nil {
		return err
	}
	if err := mailbox.Forget(tx, w.ID); err != nil {
		return err
	}
	if err := store.ForgetCommits(tx, w.ID); err != nil {
		return err
	}
	if err := DropTouches(tx, w.ID); err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM touches WHERE worker_id = $1`, w.ID); err != nil {
		return err
	}
	return Announce(tx, w)
}

// ForgetTasks empties the tasks that were written for a Trigger, and returns their Workers.
func ForgetTasks(tx *store.Tx, origin string) ([]string, error) {
	return store.Column[string](tx, `UPDATE workers SET task = $2, plan = ''
		WHERE origin = $1 AND NOT forgotten RETURNING id`, origin, store.Gone)
}

// ForgetFollowers leaves a Thread with none.
func ForgetFollowers(tx *store.Tx, threadID string) error {
	return tx.Exec(`DELETE FROM follows WHERE thread_id = $1`, threadID)
}

// Seclude makes the Workers of a room's Threads private to it, and its only followers.
func Seclude(tx *store.Tx, room string) error {
	return tx.ExecAll([]string{
		`UPDATE workers SET private_to = $1 WHERE private_to = '' AND thread_id IN ` + store.RoomThreads,
		`DELETE FROM follows WHERE thread_id IN ` + store.RoomThreads + ` AND worker_id NOT IN ` + store.RoomWorkers,
	}, room)
}
