package crew

import (
	"slices"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// MaxStarts is the most Workers that are started at once for one Trigger, or by one Worker.
const MaxStarts = 10

// Seated returns a topic's owner and the Workers that were started beside it, oldest first, if they can resume.
func Seated(r store.Reader, thread record.Thread) ([]record.Worker, error) {
	if thread.General {
		return nil, nil
	}
	return where(r, `w.id IN (SELECT id FROM workers WHERE beside AND thread_id = $1 UNION ALL SELECT id FROM workers WHERE id = $2)
		AND NOT `+IsFinal+` ORDER BY w.seq`, thread.ID, thread.Owner)
}

// Taker returns the one of a topic's Workers that a Trigger plainly belongs to, or "" if that is for the Router to say.
func Taker(r store.Reader, seated []record.Worker, t record.Trigger) (string, error) {
	var takers []string
	for _, w := range seated {
		plain := len(seated) == 1 || strings.Contains(t.Text, w.ID)
		if !plain && t.Kind != record.KindMessage {
			// What becomes of a push is the business of whoever made it.
			pull, err := PullOf(r, w.ID)
			if err != nil {
				return "", err
			}
			plain = pull.ThreadID == t.ThreadID
		}
		if plain {
			takers = append(takers, w.ID)
		}
	}
	if len(takers) != 1 {
		return "", nil
	}
	return takers[0], nil
}

// seat makes a new Worker the owner of its topic or, if that has one already, puts it beside that one.
func seat(tx *store.Tx, w record.Worker, thread record.Thread) error {
	if err := Own(tx, w, thread.ID); err != nil || thread.Owner == "" {
		return err
	}
	return tx.Exec(`UPDATE workers SET beside = TRUE WHERE id = $1`, w.ID)
}

// Unseat leaves a Worker a mere follower of the topic that it was started in.
func Unseat(tx *store.Tx, w record.Worker) error {
	if err := store.ReleaseThread(tx, w.ThreadID, w.ID); err != nil {
		return err
	}
	return tx.Exec(`UPDATE workers SET beside = FALSE WHERE id = $1`, w.ID)
}

// StandDown takes a Thread from its Workers, and stops those that are at work and not spared.
func StandDown(tx *store.Tx, thread record.Thread, cause record.Trigger, spared func(store.Reader, string) (bool, error)) error {
	seated, err := Seated(tx, thread)
	if err != nil || len(seated) == 0 {
		return err
	}
	if err := store.ReleaseThread(tx, thread.ID, thread.Owner); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE workers SET beside = FALSE WHERE beside AND thread_id = $1`, thread.ID); err != nil {
		return err
	}
	slices.Reverse(seated) // A part comes before the Worker whose stop would take it along.
	return store.ForEach(seated, func(w record.Worker) error {
		if spare, err := spared(tx, w.ID); spare || err != nil || w.State == record.WorkerDone {
			return err
		}
		// Whoever merged or pushed knows why. Someone who waits in a chat does not.
		var tell record.Address
		if w.ThreadID != thread.ID && w.ReplyTo.Channel != cause.Source {
			tell = w.ReplyTo
		}
		return stop(tx, w, tell, "because "+cause.ID+" overtook its work")
	})
}

// withShare opens the report of one of a Trigger's several Workers with which it is.
func withShare(w record.Worker, report string) string {
	if w.Share == "" {
		return report
	}
	return "Part " + w.Share + ":\n\n" + report
}
