package store

import "earshot/internal/record"

// TakeThread makes a Worker the owner of a topic that has none, if they have the same readers.
func TakeThread(tx *Tx, threadID string, w record.Worker) error {
	return tx.Exec(`UPDATE threads SET owner = $2 WHERE id = $1 AND owner = '' AND NOT general AND private_to = $3`,
		threadID, w.ID, w.PrivateTo)
}

// ReleaseThread leaves a Thread without an owner, if this Worker is that.
func ReleaseThread(tx *Tx, threadID, workerID string) error {
	return tx.Exec(`UPDATE threads SET owner = '' WHERE id = $1 AND owner = $2`, threadID, workerID)
}

// CountRound returns how often work has begun on a Trigger's Thread since a
// person last wrote there, this time included. One Trigger counts once.
func CountRound(tx *Tx, cause record.Trigger) (int, error) {
	return Value[int](tx, `UPDATE threads SET rounds = rounds + CASE WHEN round_cause = $2 THEN 0 ELSE 1 END, round_cause = $2
		WHERE id = $1 RETURNING rounds`, cause.ThreadID, cause.ID)
}

// Rounds returns the count of [CountRound].
func Rounds(r Reader, threadID string) (int, error) {
	return Value[int](r, `SELECT rounds FROM threads WHERE id = $1`, threadID)
}

// ResetRounds starts that count afresh, as a person has been heard from.
func ResetRounds(tx *Tx, threadID string) error {
	return tx.Exec(`UPDATE threads SET rounds = 0, round_cause = '' WHERE id = $1 AND rounds > 0`, threadID)
}
