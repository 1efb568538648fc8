package crew

import (
	"fmt"

	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Pull is the pull request that a Worker has pushed to.
type Pull struct {
	ThreadID, URL string
	ReplyTo       record.Address
	// Commit is the Worker's latest push.
	Commit string
}

// PullOf returns a Worker's pull request, which is zero if it has none.
func PullOf(r store.Reader, workerID string) (p Pull, err error) {
	err = store.Scan(r, []any{&p.ThreadID, &p.URL, &p.ReplyTo.Channel, &p.ReplyTo.To, &p.Commit},
		`SELECT thread_id, url, reply_channel, reply_to, commit_sha FROM pulls WHERE worker_id = $1`, workerID)
	return p, err
}

// SetPull records a Worker's push.
func SetPull(tx *store.Tx, workerID string, p Pull) error {
	return tx.Exec(`INSERT INTO pulls (worker_id, thread_id, url, reply_channel, reply_to, commit_sha, green)
		VALUES ($1, $2, $3, $4, $5, $6, FALSE)
		ON CONFLICT (worker_id) DO UPDATE SET thread_id = excluded.thread_id, url = excluded.url, reply_channel = excluded.reply_channel,
			reply_to = excluded.reply_to, commit_sha = excluded.commit_sha, green = pulls.green AND pulls.commit_sha = excluded.commit_sha`,
		workerID, p.ThreadID, p.URL, p.ReplyTo.Channel, p.ReplyTo.To, p.Commit)
}

// Green posts the closing reply, once, when every check has passed on a
// Worker's latest push. No model is needed for that. unread, if set, says which checks could not be read.
func Green(tx *store.Tx, result record.Trigger, unread string) error {
	workerID, err := store.Optional[string](tx, `UPDATE pulls SET green = TRUE WHERE thread_id = $1 AND commit_sha = $2 AND NOT green
		RETURNING worker_id`, result.ThreadID, result.Commit)
	if err != nil || workerID == "" {
		return err
	}
	pull, err := PullOf(tx, workerID)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("All checks have passed on %.7s. This is ready for a person to review.", result.Commit)
	if unread != "" {
		text = fmt.Sprintf("The checks that Earshot can read have passed on %.7s. There may be others, so look before you merge.\n\n%s",
			result.Commit, unread)
	}
	_, err = outbox.Post(tx, outbox.Message{ThreadID: pull.ThreadID, To: pull.ReplyTo, Kind: record.KindReply, Answers: result.ID, Text: text})
	return err
}
