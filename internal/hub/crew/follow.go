package crew

import (
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Follow has a Worker told of a topic's events. They do not wake it, and a merge there does not stop it.
func Follow(tx *store.Tx, w record.Worker, threadID string) error {
	return tx.Exec(`INSERT INTO follows (thread_id, worker_id, created) VALUES ($1, $2, now_ms()) ON CONFLICT DO NOTHING`, threadID, w.ID)
}

// Own is [Follow] for a Worker's own topic. It becomes the owner, and is woken by the events, if the topic has none.
func Own(tx *store.Tx, w record.Worker, threadID string) error {
	if err := Follow(tx, w, threadID); err != nil {
		return err
	}
	return store.TakeThread(tx, threadID, w)
}

// Join is for a Worker that is handed one Trigger of a Thread. It may own a conversation. On a code host it only
// follows what is not its own, or every later failure there would go to a Worker that has another task.
func Join(tx *store.Tx, w record.Worker, threadID string) error {
	thread, err := store.Thread(tx, threadID)
	if err != nil {
		return err
	}
	pull, err := PullOf(tx, w.ID)
	if err != nil {
		return err
	}
	if thread.Repo != "" && threadID != w.ThreadID && threadID != pull.ThreadID {
		return Follow(tx, w, threadID)
	}
	return Own(tx, w, threadID)
}

func followed(r store.Reader, workerID string) ([]string, error) {
	return store.Column[string](r, `SELECT thread_id FROM follows WHERE worker_id = $1 ORDER BY created`, workerID)
}

// TellFollowers lets a Trigger ride along to the Workers that follow its topic,
// but for one that has been given it already.
func TellFollowers(tx *store.Tx, t record.Trigger, except string) error {
	followers, err := store.Column[string](tx, `SELECT w.id FROM follows f JOIN workers w ON w.id = f.worker_id
		WHERE f.thread_id = $1 AND w.id <> $2 AND NOT `+IsFinal, t.ThreadID, except)
	if err != nil {
		return err
	}
	return store.ForEach(followers, func(id string) error { return mailbox.Deliver(tx, id, t, false, "") })
}
